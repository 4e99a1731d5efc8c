//! What depends on the processor: finding a byte among sixteen, and prefetching. All of the crate's `unsafe` is here.
#![allow(unsafe_code)]

/// Sixteen one-byte keys, the first in the lowest byte of the first word.
pub(super) type Keys = [u64; 2];

/// The position of the first `key` among the eight bytes of `word`, or 8.
#[inline(always)]
pub(super) fn find_in_word(word: u64, key: u8) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    let differences = word ^ (ONES * u64::from(key));
    // A borrow can flag a byte wrongly, but only above a true match.
    let zero_bytes = differences.wrapping_sub(ONES) & !differences & (ONES << 7);
    zero_bytes.trailing_zeros() as usize / 8
}

/// The position of the first `key` in `keys`, or 16, in plain integer arithmetic.
#[allow(dead_code, reason = "where there is a vector path, only the tests call this one")]
#[inline(always)]
fn find_portable(keys: Keys, key: u8) -> usize {
    let low = find_in_word(keys[0], key);
    low + (low / 8) * find_in_word(keys[1], key)
}

pub(super) use arch::{find, prefetch};

/// Asks the processor to start loading the first bytes of `value`. It is here because the simulator has no `unsafe`.
#[doc(hidden)]
#[inline(always)]
pub fn prefetch_value<T>(value: *const T) {
    prefetch(value.cast());
}

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod arch {
    use std::arch::x86_64::{
        _MM_HINT_T0, _mm_cmpeq_epi8, _mm_movemask_epi8, _mm_prefetch, _mm_set_epi64x, _mm_set1_epi8,
    };

    /// The position of the first `key` in `keys`, or 16.
    #[inline(always)]
    pub(crate) fn find(keys: super::Keys, key: u8) -> usize {
        // SAFETY: these intrinsics touch no memory, and need only SSE2, which the module's `cfg` requires.
        let matches = unsafe {
            let keys = _mm_set_epi64x(keys[1].cast_signed(), keys[0].cast_signed());
            _mm_movemask_epi8(_mm_cmpeq_epi8(keys, _mm_set1_epi8(key.cast_signed())))
        };
        (matches | 1 << 16).trailing_zeros() as usize
    }

    #[inline(always)]
    pub(crate) fn prefetch(word: *const u64) {
        // SAFETY: a prefetch cannot fault whatever the address, and SSE2 implies the instruction.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(word.cast()) }
    }
}

#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
mod arch {
    use std::arch::aarch64::{
        vceqq_u8, vcombine_u8, vcreate_u8, vdupq_n_u8, vget_lane_u64, vreinterpret_u64_u8, vreinterpretq_u16_u8,
        vshrn_n_u16,
    };

    /// The position of the first `key` in `keys`, or 16.
    #[inline(always)]
    pub(crate) fn find(keys: super::Keys, key: u8) -> usize {
        // SAFETY: these intrinsics touch no memory, and need only NEON, which the module's `cfg` requires.
        let nibbles = unsafe {
            let matches = vceqq_u8(vcombine_u8(vcreate_u8(keys[0]), vcreate_u8(keys[1])), vdupq_n_u8(key));
            // NEON has no movemask; narrowing leaves four bits for each byte.
            vget_lane_u64::<0>(vreinterpret_u64_u8(vshrn_n_u16::<4>(vreinterpretq_u16_u8(matches))))
        };
        nibbles.trailing_zeros() as usize / 4
    }

    #[inline(always)]
    pub(crate) fn prefetch(word: *const u64) {
        // SAFETY: a prefetch cannot fault whatever the address, and changes no register or memory.
        unsafe { std::arch::asm!("prfm pldl1keep, [{}]", in(reg) word, options(nostack, readonly, preserves_flags)) }
    }
}

#[cfg(not(any(
    all(target_arch = "x86_64", target_feature = "sse2"),
    all(target_arch = "aarch64", target_feature = "neon", target_endian = "little")
)))]
mod arch {
    #[inline(always)]
    pub(crate) fn find(keys: super::Keys, key: u8) -> usize {
        super::find_portable(keys, key)
    }

    #[inline(always)]
    pub(crate) fn prefetch(_word: *const u64) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vector_and_portable_search_agree_with_a_plain_scan() {
        // Every filler around every needle covers repeats, absence and the borrows between bytes.
        for (filler, needle) in (0..=255).flat_map(|filler| (0..=255).map(move |needle| (filler, needle))) {
            for at in 0..16 {
                let mut bytes = [filler; 16];
                bytes[at] = needle;
                let packed = u128::from_le_bytes(bytes);
                let keys = [packed as u64, (packed >> 64) as u64];
                for key in [needle, filler, needle ^ 1] {
                    let expected = bytes.iter().position(|&byte| byte == key).unwrap_or(16);
                    assert_eq!((find(keys, key), find_portable(keys, key)), (expected, expected), "{key} in {bytes:?}");
                }
            }
        }
    }
}
