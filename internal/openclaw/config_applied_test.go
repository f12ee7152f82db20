package openclaw_test

import (
	"errors"
	"testing"

	"github.com/clawsup/clawsup/internal/configs"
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
		applied, err := client.ConfigApplied(t.Context(), mainOnly("{}"))
		equal(t, answer, applied, want.applied)
		equal(t, answer, err, want.err)
	}
}

func TestAnAnswerAboutAnotherFileDoesNotCount(t *testing.T) {
	client, _ := connect(t, methods{"config.get": always(ok(`{"valid":true,"configRevisionHash":"a","appliedConfigHash":"a",
		"parsed":{"port":80,"on":true,"from":["a","ü"],"token":"__OPENCLAW_REDACTED__","more":{"$include":"b.json"}},
		"sourceConfig":{"more":{}}}`))})
	for file, want := range map[string]bool{
		`{"port":80,"on":true,"from":["a","ü"],"token":"t","more":{"$include":"b.json"}}`:                   true,
		"\ufeff// mine\r\n{more:{$include:'b.json'},token:{id:'T'},port:0x50,on:true,from:['a','ü',],}\r\n": true,

		`{"port":80,"on":true,"from":["a","ü"],"token":"t","more":{"$include":"b.json"},"prot":1}`: false,
		`{"port":80,"on":true,"from":["a","ü"],"more":{"$include":"b.json"}}`:                      false,
		`{"port":"80","on":true,"from":["a","ü"],"token":"t","more":{"$include":"b.json"}}`:        false,
		`{"port":{},"on":true,"from":["a","ü"],"token":"t","more":{"$include":"b.json"}}`:          false,
		`{"port":80,"on":false,"from":["a","ü"],"token":"t","more":{"$include":"b.json"}}`:         false,
		`{"port":80,"on":true,"from":["a","${B}"],"token":"t","more":{"$include":"b.json"}}`:       false,
		`{"port":80,"on":true,"from":["a"],"token":"t","more":{"$include":"b.json"}}`:              false,
		`{"port":80,"on":true,"from":["a","ü"],"token":"t","more":{"$include":"c.json"}}`:          false,
		`{"port":80,"on":true,"from":["a","ü"],"token":"t","more":`:                                false,
	} {
		set := configs.NewSet(mainOnly(file).Main, configs.File{Path: "b.json", Data: []byte("{}")})
		applied, _ := client.ConfigApplied(t.Context(), set)
		equal(t, file, applied, want)
	}
}

func TestAnAnswerAboutAnotherIncludeDoesNotCount(t *testing.T) {
	client, _ := connect(t, methods{"config.get": always(ok(`{"valid":true,"configRevisionHash":"a","appliedConfigHash":"a",
		"parsed":{"$include":"all.json"},
		"sourceConfig":{"hooks":{"enabled":true,"token":"__OPENCLAW_REDACTED__","path":"/x/y"},"agents":{"entries":{"main":{}}}}}`))})
	for included, want := range map[string]bool{
		`{hooks: {enabled: true, token: "t", path: "/x/y"}}`:       true,
		`{hooks: {enabled: true, token: "t", path: "${BASE}/y"}}`:  true,
		`{hooks: {enabled: true, path: "/x/y"}}`:                   false,
		`{hooks: {enabled: false, token: "t", path: "/x/y"}}`:      false,
		`{hooks: {enabled: true, token: "t", path: "/x/y"}, a: 1}`: false,
		`{hooks: {`: false,
	} {
		set := configs.NewSet(mainOnly(`{$include: "all.json"}`).Main, configs.File{Path: "all.json", Data: []byte(included)})
		applied, _ := client.ConfigApplied(t.Context(), set)
		equal(t, included, applied, want)
	}
}
