package dit

import (
	"iter"

	"example.org/mds/internal/ber"
)

// Limits on one entry, and on the modifications in one write.
const (
	MaxEntryBytes      = 32 << 20
	MaxEntryAttributes = 2000
	MaxMods            = 10_000
)

// An attribute is held as RFC 4511's PartialAttribute: SEQUENCE { name, SET OF value }.

func contentSizes(a Attribute) (name, values int) {
	for _, value := range a.Values {
		values += ber.Size(len(value))
	}
	return len(a.Type.Name()) + len(a.Options), values
}

func encodedSize(a Attribute) int {
	name, values := contentSizes(a)
	return ber.Size(ber.Size(name) + ber.Size(values))
}

func appendAttribute(dst []byte, a Attribute) []byte {
	name, values := contentSizes(a)
	dst = ber.AppendHeader(dst, ber.Sequence, ber.Size(name)+ber.Size(values))
	dst = ber.AppendHeader(dst, ber.OctetString, name)
	dst = append(append(dst, a.Type.Name()...), a.Options...)
	dst = ber.AppendHeader(dst, ber.Set, values)
	for _, value := range a.Values {
		dst = ber.AppendString(dst, ber.OctetString, value)
	}
	return dst
}

// cutAttribute returns the encoded values of the first attribute, and the attributes after it.
func cutAttribute(encoded string) (values, rest string) {
	attribute, rest := ber.Cut(encoded)
	_, set := ber.Cut(attribute)
	values, _ = ber.Cut(set)
	return values, rest
}

func eachValue(values string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := values; rest != ""; {
			var value string
			if value, rest = ber.Cut(rest); !yield(value) {
				return
			}
		}
	}
}
