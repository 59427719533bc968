// kind: null-dereference
// culprit: self.customers[at].address | self.customers[1].address
// stack: zip main
use std::hint::black_box;
struct Address { _street: u64, zip: u32 }
struct Customer { _id: u64, address: *const Address }
struct Shop { _open: bool, customers: Vec<Box<Customer>> }
impl Shop {
    #[inline(never)]
    fn zip(&self, at: usize) -> u32 {
        unsafe { (*self.customers[at].address).zip + black_box(self).customers.len() as u32 } // FAULT
    }
}
fn main() {
    let customer = |_id| Box::new(Customer { _id, address: std::ptr::null() });
    let shop = Shop { _open: true, customers: vec![customer(1), customer(2)] };
    println!("{}", black_box(&shop).zip(black_box(1)));
}
