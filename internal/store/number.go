package store

import (
	"database/sql"
	"errors"
	"fmt"
)

// SQLite lets any column hold any value. Every value scans as text, so only a column of numbers can be wrong.

const nowMillis = "CAST(unixepoch('subsec') * 1000 AS INTEGER)"

var (
	counterValue = column{table: "counters", name: "value", key: seriesKey, sqlType: "real"}
	histogramSum = column{table: "histograms", name: "sum", key: seriesKey, sqlType: "real"}
	stateTime    = column{table: "gateway_states", name: "at", key: "seq", sqlType: "integer"}
	// A watch stays, because a running daemon only advances it and would not add it again.
	watchSince     = integerColumn("job_watches", "since", "job", nowMillis)
	watchCursor    = integerColumn("job_watches", "cursor", "job", nowMillis+" * 1000000")
	messageCreated = integerColumn("messages", "created_at", "id", nowMillis)
	messageDropped = integerColumn("messages", "dropped", "id", "0")
	runStart       = integerColumn("runs", "started_at", "id", millisInBody("$.started_at"))
	incidentOpened = integerColumn("incidents", "opened_at", "id", millisInBody("$.opened_at"))
	restartStart   = integerColumn("restarts", "started_at", "id",
		"iif(json_valid(body) AND body ->> 'shared_with' IS NULL, "+millisInBody("$.starts[0].at")+", 0)")
)

// integerColumn is a column whose row stays, with the expression replacement in place of a wrong value.
func integerColumn(table, name, key, replacement string) column {
	return column{table: table, name: name, key: key, sqlType: "integer", salvage: name + " = " + replacement}
}

// millisInBody is an expression for a time in the row's record. It is 0 if the record has none.
func millisInBody(path string) string {
	return fmt.Sprintf("coalesce(iif(json_valid(body), CAST(unixepoch(body ->> '%s', 'subsec') * 1000 AS INTEGER), 0), 0)", path)
}

// number scans a column of numbers, for scanKeyed.
func number[T int64 | float64](c column, into *T) sql.Scanner { return numberScanner[T]{&c, into} }

type numberScanner[T int64 | float64] struct {
	column *column
	into   *T
}

func (n numberScanner[T]) Scan(value any) error {
	v, ok := value.(T)
	if !ok {
		return &unreadable{column: *n.column}
	}
	*n.into = v
	return nil
}

// scanKeyed scans a row whose first column is its key, by which it names the row if a number is wrong.
func scanKeyed(rows *sql.Rows, key *string, more ...any) error {
	err := rows.Scan(append([]any{key}, more...)...)
	if row, ok := errors.AsType[*unreadable](err); ok {
		row.key = *key
	}
	return err
}
