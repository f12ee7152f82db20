package configs

import (
	"crypto/sha256"
	"fmt"
	"slices"
)

// Layout says where a gateway's config is.
type Layout interface {
	// ConfigFile is the main file. It is empty for a server that names none.
	ConfigFile() string
	// OtherConfigFiles lists what else the gateway would read if the main file held this. They need not exist.
	OtherConfigFiles(main []byte) (includes, dotenv []string)
	// OwnGoodFile is where the gateway keeps the last main file that it accepted. It may be empty, or not exist.
	OwnGoodFile() string
}

// Set is a gateway's whole config at one moment. The zero value is none.
type Set struct {
	Main   File
	Others []File
	// Hash is a SHA-256 in hex. If no other file exists, it is that of the main file.
	Hash string
}

// NewSet returns the set of these files.
func NewSet(main File, others ...File) Set {
	hash := fmt.Sprintf("%x", sha256.Sum256(main.Data))
	for _, file := range others {
		if !file.Missing {
			hash = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %q %x", hash, file.Path, sha256.Sum256(file.Data))))
		}
	}
	return Set{main, others, hash}
}

// Read returns the config as it is on disk. The error is about its main file, and then there is no Hash.
func Read(l Layout) (Set, error) {
	main, err := ReadFile(l.ConfigFile())
	if err != nil {
		return Set{Main: main, Others: around(l, main).Others}, err
	}
	return around(l, main), nil
}

// Hash returns the hash of the config on disk. It is empty when its main file cannot be read.
func Hash(l Layout) string {
	set, _ := Read(l)
	return set.Hash
}

// WithMain returns the config that the gateway would have if its main file held data.
func WithMain(l Layout, data []byte) Set {
	main := File{Path: l.ConfigFile(), Data: data, Mode: 0o600}
	if present, err := ReadFile(main.Path); err == nil {
		main.Mode = present.Mode
	}
	return around(l, main)
}

// around adds the other files, as they are on disk. One that is there and cannot be read is left out, and so is never replaced.
func around(l Layout, main File) Set {
	var others []File
	includes, dotenv := l.OtherConfigFiles(main.Data)
	for n, path := range slices.Concat(includes, dotenv) {
		file, err := ReadFile(path)
		file.Dotenv = n >= len(includes)
		if _, listed := (Set{Main: main, Others: others}).File(path); !listed && (err == nil || file.Missing) {
			others = append(others, file)
		}
	}
	return NewSet(main, others...)
}

// Overwritten returns the config on disk, and with it any other file that putting wanted in place would overwrite.
func Overwritten(l Layout, wanted Set) Set {
	present, _ := Read(l) // a main file that cannot be read is empty
	others := present.Others
	for _, file := range wanted.Others {
		onDisk, err := ReadFile(file.Path)
		if _, listed := present.File(file.Path); !listed && err == nil {
			others = append(others, onDisk)
		}
	}
	return NewSet(present.Main, others...)
}

// Files lists the main file, and then the others.
func (s Set) Files() []File { return append([]File{s.Main}, s.Others...) }

// File returns the file at path, if that is one of the set's.
func (s Set) File(path string) (File, bool) {
	files := s.Files()
	if n := slices.IndexFunc(files, func(f File) bool { return f.Path == path }); n >= 0 {
		return files[n], true
	}
	return File{Path: path, Missing: true}, false
}

// Has reports whether the set has this very version of a file.
func (s Set) Has(file File) bool {
	own, _ := s.File(file.Path)
	return own.Same(file)
}

// SameDotenv reports whether two sets have the same files of variables.
func (s Set) SameDotenv(other Set) bool {
	differs := func(f File) bool { return f.Dotenv && (!s.Has(f) || !other.Has(f)) }
	return !slices.ContainsFunc(slices.Concat(s.Others, other.Others), differs)
}

// Outdated lists the files that are not on disk as the set has them, the main one last.
func (s Set) Outdated() []File {
	return slices.DeleteFunc(append(slices.Clone(s.Others), s.Main), File.OnDisk)
}
