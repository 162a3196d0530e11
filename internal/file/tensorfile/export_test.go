package tensorfile

import "testing"

func SetPieceSize(t *testing.T, size int) {
	old := pieceSize
	t.Cleanup(func() { pieceSize = old })
	pieceSize = size
}
