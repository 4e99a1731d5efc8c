//! Shared buffers: which pages are resident and dirty, and the clock sweep. Mirrors `StrategyGetBuffer`.
//!
//! Pins are left out, since no process is interrupted while it holds one.

use vacsim_pg::page::BlockNumber;

const MAX_USAGE: u8 = 5;
/// In the place of a frame's position: the page is not resident.
const ABSENT: u32 = u32::MAX;

/// One fork of one relation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileId(u32);

/// A simulated page, and the number of real pages that it stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PageRef {
    /// Its file.
    pub file: FileId,
    /// Its position there.
    pub block: BlockNumber,
    /// Real pages.
    pub weight: f64,
}

pub(crate) type PageKey = (FileId, BlockNumber);

impl PageRef {
    pub(crate) fn key(self) -> PageKey {
        (self.file, self.block)
    }
}

/// The state of one page, resident or not.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    frame: u32,
    /// The checkpoint cycle in which it was last logged.
    pub(crate) logged_in: u32,
    pub(crate) usage: u8,
    pub(crate) dirty: bool,
    /// Its changes are in WAL, which must be flushed before it is written.
    pub(crate) has_wal: bool,
    /// The running checkpoint has yet to write it.
    pub(crate) awaits_checkpoint: bool,
    listed: bool,
}

impl Slot {
    const NEW: Self = Self {
        frame: ABSENT,
        logged_in: 0,
        usage: 0,
        dirty: false,
        has_wal: false,
        awaits_checkpoint: false,
        listed: false,
    };

    pub(crate) fn is_resident(&self) -> bool {
        self.frame != ABSENT
    }

    pub(crate) fn use_again(&mut self) {
        self.usage = (self.usage + 1).min(MAX_USAGE);
    }

    pub(crate) fn clean(&mut self) {
        (self.dirty, self.has_wal, self.awaits_checkpoint) = (false, false, false);
    }
}

#[cold]
fn extend(slots: &mut Vec<Slot>, last: BlockNumber) {
    slots.resize(last as usize + 1, Slot::NEW);
}

#[derive(Clone, Debug, Default)]
struct File {
    slots: Vec<Slot>,
    /// The blocks that workloads last paid a read for, and an image, newest first.
    last_paid: [[Option<BlockNumber>; 3]; 2],
}

#[derive(Clone, Copy, Debug)]
struct Frame {
    page: PageRef,
    /// Buffers that it takes up; 0 if the frame is free.
    buffers: f64,
}

/// What a weighted page is charged for once, however long a cursor stays on it.
#[derive(Clone, Copy)]
pub(crate) enum Charge {
    Read,
    Image,
}

#[derive(Clone, Debug)]
pub(crate) struct Pool {
    files: Vec<File>,
    frames: Vec<Frame>,
    free_frames: Vec<u32>,
    hand: usize,
    pub(crate) capacity: f64,
    used: f64,
    dirtied: Vec<PageKey>,
}

impl Pool {
    pub(crate) fn new(capacity: f64) -> Self {
        let (files, frames, free_frames, dirtied) = Default::default();
        Self { files, frames, free_frames, hand: 0, capacity, used: 0.0, dirtied }
    }

    pub(crate) fn create_file(&mut self) -> FileId {
        self.files.push(File::default());
        FileId(self.files.len() as u32 - 1)
    }

    #[inline]
    pub(crate) fn slot(&mut self, (file, block): PageKey) -> &mut Slot {
        let slots = &mut self.files[file.0 as usize].slots;
        if block as usize >= slots.len() {
            extend(slots, block);
        }
        &mut slots[block as usize]
    }

    pub(crate) fn has_room(&self, buffers: f64) -> bool {
        self.used + buffers <= self.capacity
    }

    /// Whether a workload paid for this page just before. A weighted page at the end of a table or the head of a
    /// queue stands for real pages that are used one after the other, so coming back to it costs nothing new.
    pub(crate) fn just_paid(&mut self, (file, block): PageKey, charge: Charge) -> bool {
        let paid = &mut self.files[file.0 as usize].last_paid[charge as usize];
        let found = paid.iter().position(|last| *last == Some(block));
        let end = found.unwrap_or(paid.len() - 1);
        (0..end).rev().for_each(|at| paid[at + 1] = paid[at]);
        paid[0] = Some(block);
        found.is_some()
    }

    /// Marks a resident page dirty.
    #[inline]
    pub(crate) fn mark_dirty(&mut self, key: PageKey) {
        let slot = self.slot(key);
        slot.dirty = true;
        if !std::mem::replace(&mut slot.listed, true) {
            self.dirtied.push(key);
        }
    }

    /// Makes a page resident in `buffers` buffers, and returns the dirty real pages that had to be written for it.
    pub(crate) fn load(&mut self, page: PageRef, buffers: f64) -> f64 {
        // One heavy page must not empty the pool at a stroke.
        let buffers = buffers.min(self.capacity / 4.0);
        let mut written = 0.0;
        while !self.has_room(buffers) && self.free_frames.len() < self.frames.len() {
            let frame = self.frames[self.hand];
            self.hand = if self.hand + 1 < self.frames.len() { self.hand + 1 } else { 0 };
            if frame.buffers > 0.0 {
                match &mut self.slot(frame.page.key()).usage {
                    0 => written += self.evict(frame.page.key()),
                    usage => *usage -= 1,
                }
            }
        }
        self.used += buffers;
        self.add_frame(Frame { page, buffers }).usage = 1;
        written
    }

    fn add_frame(&mut self, frame: Frame) -> &mut Slot {
        let position = self.free_frames.pop().unwrap_or_else(|| {
            self.frames.push(frame);
            self.frames.len() as u32 - 1
        });
        self.frames[position as usize] = frame;
        let slot = self.slot(frame.page.key());
        slot.frame = position;
        slot
    }

    /// Removes a page, and returns its weight if it was dirty.
    pub(crate) fn evict(&mut self, key: PageKey) -> f64 {
        let slot = self.slot(key);
        let (position, dirty) = (std::mem::replace(&mut slot.frame, ABSENT), slot.dirty);
        slot.clean();
        if position == ABSENT {
            return 0.0;
        }
        let frame = &mut self.frames[position as usize];
        self.used -= std::mem::take(&mut frame.buffers);
        self.free_frames.push(position);
        if dirty { frame.page.weight } else { 0.0 }
    }

    /// Forgets the pages of a file from a block on, unwritten.
    pub(crate) fn truncate(&mut self, file: FileId, from: BlockNumber) {
        for block in from..self.files[file.0 as usize].slots.len() as BlockNumber {
            self.evict((file, block));
        }
        self.files[file.0 as usize].slots.truncate(from as usize);
    }

    pub(crate) fn evict_all(&mut self) {
        for frame in std::mem::take(&mut self.frames).into_iter().filter(|frame| frame.buffers > 0.0) {
            let slot = self.slot(frame.page.key());
            slot.frame = ABSENT;
            slot.clean();
        }
        self.free_frames.clear();
        (self.hand, self.used) = (0, 0.0);
    }

    /// The dirty pages in file order, each marked as awaiting the checkpoint.
    pub(crate) fn take_dirty(&mut self) -> Vec<PageRef> {
        let mut keys = std::mem::take(&mut self.dirtied);
        keys.sort_unstable_by_key(|(file, block)| u64::from(file.0) << 32 | u64::from(*block));
        keys.dedup();
        let mut pages = Vec::new();
        for key in keys {
            let slot = self.slot(key);
            (slot.listed, slot.awaits_checkpoint) = (false, slot.dirty);
            if slot.dirty {
                let position = slot.frame as usize;
                pages.push(self.frames[position].page);
            }
        }
        pages
    }
}
