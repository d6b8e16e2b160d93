//! Lives with a host that forks, and that handles signals itself.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::sync::{Once, PoisonError, RwLock, RwLockWriteGuard};

/// Each call shares this, and a fork has it alone, so that a child never inherits a lock that is held.
/// The standard library's keeps its whole state in one word, which is still right in the child.
static CALLS: RwLock<()> = RwLock::new(());

thread_local! {
    static FORKING: Cell<Option<RwLockWriteGuard<'static, ()>>> = const { Cell::new(None) };
}

extern "C" fn before_fork() {
    let _ = FORKING.try_with(|guard| guard.set(Some(CALLS.write().unwrap_or_else(PoisonError::into_inner))));
}

extern "C" fn after_fork() {
    let _ = FORKING.try_with(Cell::take);
}

pub(crate) fn between_forks<T>(call: impl FnOnce() -> T) -> T {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        // SAFETY: the handlers only take and release a lock.
        _ = unsafe { libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(after_fork)) }
    });
    let _shared = CALLS.read().unwrap_or_else(PoisonError::into_inner);
    call()
}

/// Threads that `call` starts inherit a mask of all signals, so that those go to the host's own threads.
pub(crate) fn without_signals<T>(call: impl FnOnce() -> T) -> T {
    struct Restore(libc::sigset_t);

    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: it is the mask that this thread had.
            unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, std::ptr::null_mut()) };
        }
    }

    let (mut all, mut before) = (MaybeUninit::zeroed(), MaybeUninit::zeroed());
    // SAFETY: each set is filled in before it is read.
    let _restore = unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), before.as_mut_ptr());
        Restore(before.assume_init())
    };
    call()
}
