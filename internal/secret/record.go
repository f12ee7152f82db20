package secret

import (
	"reflect"
	"strings"
)

// Throughout returns a copy of record in which every plain string has passed through mask, wherever it is, so
// that a field added later cannot be forgotten. Words with a type of their own are clawsup's, and stay.
func Throughout[T any](record T, mask func(string) string) T {
	c := maskedCopier{mask: mask, masked: map[string]string{"": ""}}
	c.replace(reflect.ValueOf(&record).Elem())
	return record
}

type maskedCopier struct {
	mask   func(string) string
	masked map[string]string // most texts repeat, and masking is slow
}

// replace masks v in place. What v only refers to may be shared, so that is copied first.
func (c maskedCopier) replace(v reflect.Value) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[string]():
		v.SetString(c.text(v.String()))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanSet() {
				c.replace(field)
			}
		}
	case kind == reflect.Pointer && !v.IsNil():
		v.Set(c.copyOf(v.Elem()).Addr())
	case kind == reflect.Slice && v.Len() > 0:
		v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
		for i := range v.Len() {
			c.replace(v.Index(i))
		}
	}
}

func (c maskedCopier) copyOf(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	c.replace(copied)
	return copied
}

func (c maskedCopier) text(text string) string {
	masked, known := c.masked[text]
	if !known {
		masked = strings.ToValidUTF8(c.mask(text), "\ufffd")
		c.masked[text] = masked
	}
	return masked
}
