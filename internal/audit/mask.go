package audit

import (
	"reflect"
	"strings"
)

// maskTexts passes every plain string of r through mask, wherever it is, so that
// a field added later cannot be forgotten. Words with a type of their own are ours.
func maskTexts(r *Report, mask func(string) string) {
	masked := map[string]string{"": ""} // most texts repeat, and masking is slow
	var walk func(v reflect.Value)
	walk = func(v reflect.Value) {
		switch {
		case !v.CanSet():
		case v.Type() == reflect.TypeFor[string]():
			text, known := masked[v.String()]
			if !known {
				text = strings.ToValidUTF8(mask(v.String()), "\ufffd")
				masked[v.String()] = text
			}
			v.SetString(text)
		case v.Kind() == reflect.Pointer:
			walk(v.Elem())
		case v.Kind() == reflect.Slice:
			for i := range v.Len() {
				walk(v.Index(i))
			}
		case v.Kind() == reflect.Struct:
			for i := range v.NumField() {
				walk(v.Field(i))
			}
		}
	}
	walk(reflect.ValueOf(r).Elem())
}
