package openclaw_test

import (
	"errors"
	"testing"
)

func TestConfigAppliedNeedsAValidFileWithTheRunningHash(t *testing.T) {
	for answer, want := range map[string]struct {
		applied bool
		err     error
	}{
		`{"valid":true,"parsed":{},"configRevisionHash":"a","appliedConfigHash":"a"}`:    {true, nil},
		`{"valid":true,"parsed":{},"configRevisionHash":"b","appliedConfigHash":"a"}`:    {false, nil},
		`{"valid":false,"parsed":null,"configRevisionHash":"a","appliedConfigHash":"a"}`: {false, nil},
		`{"valid":true,"configRevisionHash":"a","appliedConfigHash":"a"}`:                {false, errors.ErrUnsupported},
		`{"valid":true,"parsed":{}}`: {false, errors.ErrUnsupported},
	} {
		client, _ := connect(t, methods{"config.get": always(ok(answer))})
		applied, err := client.ConfigApplied(t.Context(), []byte("{}"))
		equal(t, answer, applied, want.applied)
		equal(t, answer, err, want.err)
	}
}

func TestAnAnswerAboutAnotherFileDoesNotCount(t *testing.T) {
	client, _ := connect(t, methods{"config.get": always(ok(`{"valid":true,"configRevisionHash":"a","appliedConfigHash":"a",
		"parsed":{"port":80,"on":true,"from":["a","ü"],"token":"__OPENCLAW_REDACTED__","more":{"$include":"b.json"}}}`))})
	for file, want := range map[string]bool{
		`{"port":80,"on":true,"from":["a","ü"],"token":"t","more":{"$include":"b.json"}}`:                   true,
		"\ufeff// mine\r\n{more:{$include:'b.json'},token:{id:'T'},port:0x50,on:true,from:['a','ü',],}\r\n": true,

		`{"port":80,"on":true,"from":["a","ü"],"token":"t","more":{"$include":"b.json"},"prot":1}`: false,
		`{"port":80,"on":true,"from":["a","ü"],"more":{"$include":"b.json"}}`:                      false,
		`{"port":"80","on":true,"from":["a","ü"],"token":"t","more":{"$include":"b.json"}}`:        false,
		`{"port":{},"on":true,"from":["a","ü"],"token":"t","more":{"$include":"b.json"}}`:          false,
		`{"port":80,"on":false,"from":["a","ü"],"token":"t","more":{"$include":"b.json"}}`:         false,
		`{"port":80,"on":true,"from":["a"],"token":"t","more":{"$include":"b.json"}}`:              false,
		`{"port":80,"on":true,"from":["a","ü"],"token":"t","more":{"$include":"c.json"}}`:          false,
		`{"port":80,"on":true,"from":["a","ü"],"token":"t","more":`:                                false,
	} {
		applied, _ := client.ConfigApplied(t.Context(), []byte(file))
		equal(t, file, applied, want)
	}
}
