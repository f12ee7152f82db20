package secret

import (
	"reflect"
	"strings"
)

// MaskFields returns a copy of record in which every plain string has passed through mask, wherever it is, so
// that a field added later cannot be forgotten. A string of a named type is one of clawsup's constants, and stays.
func MaskFields[T any](record T, mask func(string) string) T {
	masked := map[string]string{"": ""} // most texts repeat, and masking is slow
	replaceStrings(reflect.ValueOf(&record).Elem(), func(text string) string {
		if _, done := masked[text]; !done {
			masked[text] = strings.ToValidUTF8(mask(text), "\ufffd")
		}
		return masked[text]
	})
	return record
}

// replaceStrings changes v in place. What v only refers to may be shared, so that is copied first.
func replaceStrings(v reflect.Value, replace func(string) string) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[string]():
		v.SetString(replace(v.String()))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanSet() {
				replaceStrings(field, replace)
			}
		}
	case kind == reflect.Pointer && !v.IsNil():
		copied := reflect.New(v.Type().Elem())
		copied.Elem().Set(v.Elem())
		v.Set(copied)
		replaceStrings(v.Elem(), replace)
	case kind == reflect.Slice && v.Len() > 0:
		v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
		for i := range v.Len() {
			replaceStrings(v.Index(i), replace)
		}
	}
}
