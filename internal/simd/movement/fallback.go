package movement

import "unsafe"

// A piece is bytes that move as one value. Arrays have no alignment, so any address suits them.
type piece interface {
	[1]byte | [2]byte | [4]byte | [8]byte | [16]byte
}

func bytesAt(p unsafe.Pointer, offset, n int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(p, offset)), n)
}

func pieceAt[T piece](p unsafe.Pointer, offset int) *T { return (*T)(unsafe.Add(p, offset)) }

func rowsGo(b *Block) {
	switch {
	case b.Index != nil:
		for i, offset := range unsafe.Slice(b.Index, b.Count) {
			copy(bytesAt(b.Dst, i*b.DstStep, b.Run), bytesAt(b.Src, offset, b.Run))
		}
	case b.Run < 2:
		shortRows[[1]byte](b)
	case b.Run < 4:
		shortRows[[2]byte](b)
	case b.Run < 8:
		shortRows[[4]byte](b)
	case b.Run < 16:
		shortRows[[8]byte](b)
	case b.Run <= 32:
		shortRows[[16]byte](b)
	default:
		for i := range b.Count {
			copy(bytesAt(b.Dst, i*b.DstStep, b.Run), bytesAt(b.Src, i*b.SrcStep, b.Run))
		}
	}
}

// shortRows copies rows of one piece, or of two that may overlap.
func shortRows[T piece](b *Block) {
	dst, src, dstStep, srcStep := b.Dst, b.Src, b.DstStep, b.SrcStep
	second := b.Run - int(unsafe.Sizeof(*new(T)))
	to, from := 0, 0
	if second == 0 {
		for range b.Count {
			*pieceAt[T](dst, to) = *pieceAt[T](src, from)
			to, from = to+dstStep, from+srcStep
		}
		return
	}
	for range b.Count {
		*pieceAt[T](dst, to) = *pieceAt[T](src, from)
		*pieceAt[T](dst, to+second) = *pieceAt[T](src, from+second)
		to, from = to+dstStep, from+srcStep
	}
}

func streamGo(b *Block) { rowsGo(b) }

func prefetchGo(*Block) {}

func fenceGo(*Block) {}

func splatGo(b *Block) {
	for i := range b.Count {
		row := bytesAt(b.Dst, i*b.DstStep, b.Run)
		for done := copy(row, bytesAt(b.Src, i*b.SrcStep, b.Width)); done < len(row); {
			done += copy(row[done:], row[:done])
		}
	}
}

func shuffleGo(b *Block) {
	t := b.Table
	for i := range b.Count {
		if t.Vector == Lane {
			clear(bytesAt(b.Dst, i*b.DstStep, Lane))
		}
		for w := range t.Windows {
			window := bytesAt(b.Src, i*b.SrcStep+t.Offset[w], t.Vector)
			for place, index := range t.Index[w][:t.Vector] {
				if index != None {
					bytesAt(b.Dst, i*b.DstStep+place, 1)[0] = window[index]
				}
			}
		}
	}
}

func transposeGo(b *Block) {
	switch b.Width {
	case 1:
		transposeFours[[1]byte](b)
	case 2:
		transposeFours[[2]byte](b)
	case 4:
		transposeFours[[4]byte](b)
	default:
		transposeFours[[8]byte](b)
	}
}

// transposeFours moves four source rows at a time.
func transposeFours[T piece](b *Block) {
	width, dstStep := int(unsafe.Sizeof(*new(T))), b.DstStep
	row := func(i int) []T { return unsafe.Slice(pieceAt[T](b.Src, i*b.SrcStep), b.Run/width) }
	i := 0
	for ; i+4 <= b.Count; i += 4 {
		first := row(i)
		second, third, fourth := row(i + 1)[:len(first)], row(i + 2)[:len(first)], row(i + 3)[:len(first)]
		dst := unsafe.Add(b.Dst, i*width)
		for j := range first {
			to := (*[4]T)(unsafe.Add(dst, j*dstStep))
			to[0] = first[j]
			to[1] = second[j]
			to[2] = third[j]
			to[3] = fourth[j]
		}
	}
	for ; i < b.Count; i++ {
		for j, element := range row(i) {
			*pieceAt[T](b.Dst, j*dstStep+i*width) = element
		}
	}
}
