//! The allocator of a module. An instance lives for one call, so most calls never need to free or grow.
#![allow(unsafe_code, reason = "an allocator hands out raw memory")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, UnsafeCell};

/// Growing memory is a system call, and so is shrinking it for the next instance. Untouched pages are free.
const ARENA_BYTES: usize = 256 << 10;

/// Hands out an arena from front to back, and leaves whatever does not fit to the standard allocator.
struct Heap {
    used: Cell<usize>,
    arena: UnsafeCell<[u8; ARENA_BYTES]>,
}

// SAFETY: a component has one thread.
unsafe impl Sync for Heap {}

#[global_allocator]
static HEAP: Heap = Heap { used: Cell::new(0), arena: UnsafeCell::new([0; ARENA_BYTES]) };

impl Heap {
    fn start(&self) -> *mut u8 {
        self.arena.get().cast()
    }

    fn offset_of(&self, block: *mut u8) -> Option<usize> {
        block.addr().checked_sub(self.start().addr()).filter(|offset| *offset < ARENA_BYTES)
    }

    /// Makes the arena's used part end `size` bytes after `offset`, if that fits.
    fn extend(&self, offset: usize, size: usize) -> bool {
        offset.checked_add(size).filter(|end| *end <= ARENA_BYTES).map(|end| self.used.set(end)).is_some()
    }
}

// SAFETY: arena blocks are aligned, lie below `used`, and do not overlap, since `used` only falls back over a
// block that has been freed. Every other block goes to and from `System`.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let free = self.start().addr() + self.used.get();
        let offset = self.used.get() + (free.wrapping_neg() & (layout.align() - 1));
        if self.extend(offset, layout.size()) {
            return self.start().wrapping_add(offset);
        }
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match self.offset_of(block) {
            Some(offset) if offset + layout.size() == self.used.get() => self.used.set(offset),
            Some(_) => {}
            // SAFETY: the block is not the arena's, so it came from `System`.
            None => unsafe { System.dealloc(block, layout) },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        match self.offset_of(block) {
            Some(offset) if offset + layout.size() == self.used.get() && self.extend(offset, size) => block,
            Some(_) if size <= layout.size() => block,
            // SAFETY: the caller promises a valid size, and the new block is the larger of two distinct ones.
            Some(_) => unsafe {
                let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(block, layout.size());
                }
                moved
            },
            // SAFETY: the block is not the arena's, so it came from `System`.
            None => unsafe { System.realloc(block, layout, size) },
        }
    }
}
