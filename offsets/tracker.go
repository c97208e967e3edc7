package offsets

import (
	"cmp"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// Tracker knows which offsets of one partition are unfinished. A log's offsets have gaps, from compaction and
// transaction markers. So the tracker records the offsets that were delivered, and takes any other as finished once
// reading has passed it.
//
// It is not safe for concurrent use. The partition's state machine owns it.
type Tracker struct {
	// Trailing keeps the stored watermark at or below the frontier, which it could otherwise pass after a restart. Set
	// it if the commit also stores something about all records below the watermark, such as their event time.
	Trailing bool

	// frontier is the next offset to read, and is never above end. Every offset below end is finished unless it is in a
	// page, and none from end on is. After a restart the frontier starts at the watermark, and the pages between it and
	// end say which records to handle again.
	frontier, end int64

	// pages holds the unfinished offsets. It is in ascending order, and no page in it is empty.
	pages []*page
	// recent caches the page that was last looked up.
	recent *page
	// worstSize is the most that the pages can take to encode, whichever of their offsets finish.
	worstSize int
	// unfinished is the number of offsets in the pages.
	unfinished int64

	// moved says that the position may have changed since the last snapshot.
	moved bool
	// changed lists the pages that have changed since the last snapshot, including those that became empty.
	changed []*page
	// size and checksum cover all pages as of the last snapshot. The checksum is the XOR of theirs, so that one page's
	// can be replaced.
	size     int
	checksum uint32
	// series identifies the pages in the position topic. It is zero unless the position has spilled.
	series uint64
}

// At returns a tracker for which everything before offset is finished, and nothing else.
func At(offset int64) *Tracker {
	return &Tracker{frontier: offset, end: offset, moved: true}
}

// Deliver notes that reading has reached a record, and reports whether the record needs handling. It does not if it was
// finished before a restart, or has been delivered already.
func (t *Tracker) Deliver(offset int64) bool {
	if offset < t.frontier {
		return false
	}
	t.Advance(offset)
	t.frontier, t.moved = offset+1, t.moved || t.Trailing
	number, i := offset/pageOffsets, int(offset%pageOffsets)
	p := t.page(number)
	if offset < t.end {
		return p != nil && p.has(i)
	}
	if p == nil {
		p = &page{number: number}
		t.pages = append(t.pages, p)
	}
	p.add(i)
	t.worstSize += worstPageSize(p.count) - worstPageSize(p.count-1)
	t.unfinished++
	t.end = offset + 1
	t.touch(p)
	return true
}

// Advance notes that the log holds no undelivered record below next, and moves the frontier there.
func (t *Tracker) Advance(next int64) {
	if next <= t.frontier {
		return
	}
	// A record that was unfinished before a restart may have been compacted away since.
	for offset := t.firstUnfinished(t.frontier); offset < min(next, t.end); offset = t.firstUnfinished(offset) {
		t.Finish(offset)
	}
	t.frontier, t.moved = next, t.moved || t.Trailing
	if next > t.end {
		t.end, t.moved = next, true
	}
}

// Finish marks an offset as finished.
func (t *Tracker) Finish(offset int64) {
	p, i := t.page(offset/pageOffsets), int(offset%pageOffsets)
	if p == nil || !p.has(i) {
		return
	}
	p.remove(i)
	t.worstSize -= worstPageSize(p.count+1) - worstPageSize(p.count)
	t.unfinished--
	t.touch(p)
	if p.count == 0 {
		at, _ := t.search(p.number)
		t.pages, t.recent = slices.Delete(t.pages, at, at+1), nil
	}
}

// IsFinished reports whether an offset needs no more handling.
func (t *Tracker) IsFinished(offset int64) bool {
	return offset < t.end && t.firstUnfinished(offset) != offset
}

// Watermark returns the lowest offset that is not finished.
func (t *Tracker) Watermark() int64 { return t.firstUnfinished(0) }

// Frontier returns the offset at which reading goes on.
func (t *Tracker) Frontier() int64 { return t.frontier }

// End returns the offset from which nothing is finished.
func (t *Tracker) End() int64 { return t.end }

// Unfinished returns the number of unfinished records below End.
func (t *Tracker) Unfinished() int64 { return t.unfinished }

// Moved reports whether the position may differ from the last snapshot.
func (t *Tracker) Moved() bool { return t.moved }

// Bytes estimates the memory of the pages below the frontier. Pages ahead of it, from before a restart, do not count:
// only further reading can free them, so they must not cause backpressure.
func (t *Tracker) Bytes() int {
	passed, _ := t.search(t.frontier / pageOffsets)
	return passed * 2 * bitmapBytes
}

// Holes yields the ranges [from, to) of unfinished offsets, in order. A range may begin where the one before ended.
func (t *Tracker) Holes(yield func(from, to int64) bool) {
	for _, p := range t.pages {
		base := p.number * pageOffsets
		for from := p.seek(0, true); from < pageOffsets; {
			to := p.seek(from, false)
			if !yield(base+int64(from), base+int64(to)) {
				return
			}
			from = p.seek(to, true)
		}
	}
}

// Finished is the set of offsets that a tracker had finished at one moment. It never changes, so any goroutine may read
// it. Its zero value is empty.
type Finished struct {
	end   int64
	holes *roaring64.Bitmap
}

// Finished returns the offsets that are finished now.
func (t *Tracker) Finished() Finished {
	f := Finished{t.end, roaring64.New()}
	for from, to := range t.Holes {
		f.holes.AddRange(uint64(from), uint64(to))
	}
	return f
}

// Has reports whether an offset was finished.
func (f Finished) Has(offset int64) bool { return offset < f.end && !f.holes.Contains(uint64(offset)) }

// firstUnfinished returns the lowest unfinished offset from an offset on, or end if the pages have none.
func (t *Tracker) firstUnfinished(from int64) int64 {
	at, _ := t.search(from / pageOffsets)
	for _, p := range t.pages[at:] {
		base := p.number * pageOffsets
		if i := p.seek(int(max(0, from-base)), true); i < pageOffsets {
			return base + int64(i)
		}
	}
	return t.end
}

func (t *Tracker) page(number int64) *page {
	if t.recent != nil && t.recent.number == number {
		return t.recent
	}
	at, found := t.search(number)
	if !found {
		return nil
	}
	t.recent = t.pages[at]
	return t.recent
}

func (t *Tracker) search(number int64) (at int, found bool) {
	if len(t.pages) > 0 {
		// Under a backlog the pages are consecutive, but for those at the start that slower keys hold.
		last := len(t.pages) - 1
		if guess := int64(last) - (t.pages[last].number - number); guess >= 0 && guess <= int64(last) && t.pages[guess].number == number {
			return int(guess), true
		}
	}
	return slices.BinarySearchFunc(t.pages, number, func(p *page, n int64) int { return cmp.Compare(p.number, n) })
}

// touch marks a page as changed since the last snapshot.
func (t *Tracker) touch(p *page) {
	t.moved = true
	if !p.changed {
		p.changed = true
		t.changed = append(t.changed, p)
	}
}
