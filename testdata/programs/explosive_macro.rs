extern crate proc_macro;
use proc_macro::TokenStream;

#[proc_macro]
pub fn explode(tokens: TokenStream) -> TokenStream {
    unsafe { (0x18 as *mut u32).write_volatile(1) };
    tokens
}
