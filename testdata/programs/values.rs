use std::hint::black_box;

struct Point {
    x: f32,
    y: u8,
}

fn draw(title: &str, sizes: &[u16], out: *mut u64) {
    let name = String::from("owned");
    let steps = vec![-1_i64, 1];
    let limit = Some(7_u32);
    let parent: Option<Box<Point>> = None;
    let pair = (true, 'x');
    let point = Point { x: 1.5, y: 2 };
    unsafe { *out = 1 };
    black_box((title, sizes, &name, &steps, &limit, &parent, &pair, &point));
}

fn main() {
    draw("héllo", &[1, 2, 3], std::ptr::null_mut());
}
