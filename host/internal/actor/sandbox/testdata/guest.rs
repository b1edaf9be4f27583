//! This guest panics, and reports it as an SDK would.

#[link(wasm_import_module = "brume")]
extern "C" {
    fn log(level: u32, text: *const u8, length: usize);
}

#[inline(never)]
fn stroke(die: usize) -> u32 {
    std::hint::black_box(&[1, 2, 3][..])[die]
}

#[no_mangle]
extern "C" fn brume_abi_1() {}

#[no_mangle]
extern "C" fn brume_buffer(length: usize) -> *mut u64 {
    vec![0; length.div_ceil(8)].leak().as_mut_ptr()
}

#[no_mangle]
extern "C" fn brume_configure(_: usize) -> &'static u32 {
    &0
}

#[no_mangle]
extern "C" fn brume_process(length: usize) -> u32 {
    std::panic::set_hook(Box::new(|info| {
        let text = info.to_string();
        unsafe { log(4, text.as_ptr(), text.len()) }
    }));
    stroke(length) + 1
}
