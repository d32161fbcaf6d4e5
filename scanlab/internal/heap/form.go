package heap

import "github.com/cacheprof/cacheprof/scanlab/internal/sql"

// A Header is what a tuple says of the transactions that touched it.
type Header struct {
	Xmin, Xmax uint32
	Infomask   uint16
}

// Form builds a tuple of the first len(values) columns.
func Form(header Header, columns []sql.Column, values []sql.Value) Tuple {
	t := make(Tuple, minTuple, 256)
	infomask := header.Infomask
	for i := range values {
		if values[i].Null {
			infomask |= hasNull
			t = appendNullBits(t, values)
			break
		}
	}
	t[tupleHoff] = byte(len(t))

	for i := range values {
		column, value := &columns[i].Type, &values[i]
		switch {
		case value.Null:
		case column.Kind == sql.Integer:
			t = pad(t, column.Align)
			t = le.AppendUint64(t, uint64(value.Int))[:len(t)+column.Length]
		case column.Length != sql.Varlena:
			t = append(pad(t, column.Align), value.Text...)
		case len(value.Text) < maxShortVarlena:
			infomask |= hasVarWidth
			t = append(append(t, byte(1+len(value.Text))<<1|1), value.Text...)
		default:
			infomask |= hasVarWidth
			t = append(le.AppendUint32(pad(t, column.Align), uint32(4+len(value.Text))<<2), value.Text...)
		}
	}
	le.PutUint32(t[tupleXmin:], header.Xmin)
	le.PutUint32(t[tupleXmax:], header.Xmax)
	le.PutUint16(t[tupleInfomask2:], uint16(len(values)))
	le.PutUint16(t[tupleInfomask:], infomask)
	return t
}

func appendNullBits(t Tuple, values []sql.Value) Tuple {
	for 8*(len(t)-tupleBits) < len(values) {
		t = le.AppendUint64(t, 0)
	}
	for i := range values {
		if !values[i].Null {
			t[tupleBits+i/8] |= 1 << (i % 8)
		}
	}
	return t
}

func pad(t Tuple, align int) Tuple {
	for len(t)&(align-1) != 0 {
		t = append(t, 0)
	}
	return t
}
