package web

import (
	"cmp"
	"io/fs"
	"strconv"
)

// pageLength is how many entries of a history one page has.
const pageLength = 30

// pager has the links to the pages beside this one. Each is empty if there is no such page.
type pager struct{ Newer, Older string }

// readPage returns the part of a history that the address asks for with "page", counting from 1.
func readPage[T any](v *visit, read func(offset, limit int) ([]T, error)) ([]T, pager, error) {
	query := v.request.URL.Query()
	number, err := strconv.ParseInt(cmp.Or(query.Get("page"), "1"), 10, 32)
	if err != nil || number < 1 {
		return nil, pager{}, fs.ErrNotExist
	}
	entries, err := read(int(number-1)*pageLength, pageLength+1) // one more shows whether older ones follow
	if err == nil && len(entries) == 0 && number > 1 {
		err = fs.ErrNotExist
	}
	linkTo := func(number int64) string {
		query.Set("page", strconv.FormatInt(number, 10))
		return "?" + query.Encode()
	}
	var links pager
	if number > 1 {
		links.Newer = linkTo(number - 1)
	}
	if len(entries) > pageLength {
		entries, links.Older = entries[:pageLength], linkTo(number+1)
	}
	return entries, links, err
}

// cutAt splits a list after its first n entries.
func cutAt[T any](list []T, n int) (first, rest []T) {
	n = min(n, len(list))
	return list[:n], list[n:]
}
