package php

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/truestack-dev/truestack/internal/arch/amd64"
	"github.com/truestack-dev/truestack/internal/format/elf"
)

const word = 8

// A layout has what differs between versions. testdata/php/offsets.c says which field each is, and each constant below.
type layout struct {
	currentFrame, throwingOp, exceptionOps                                         int64
	functionOpCount, functionOps, functionFile, functionFirstLine, functionHandler int64
	generatorFrame, generatorDelegate, generatorPlaceholder                        int64
	// These ops call an internal function, and make no frame for it.
	firstFrameless, lastFrameless int64
}

const none = -1 // the version has no such thing

var versions = [...]string{"8.1", "8.2", "8.5"}

// A field has a column for each version.
type field struct {
	name   string
	value  *int64
	values [len(versions)]int64
}

func (l *layout) fields() []field {
	return []field{
		{"currentFrame", &l.currentFrame, [...]int64{488, 488, 512}},
		{"throwingOp", &l.throwingOp, [...]int64{880, 880, 976}},
		{"exceptionOps", &l.exceptionOps, [...]int64{888, 888, 984}},
		{"functionOpCount", &l.functionOpCount, [...]int64{68, 80, 96}},
		{"functionOps", &l.functionOps, [...]int64{72, 88, 104}},
		{"functionFile", &l.functionFile, [...]int64{144, 152, 168}},
		{"functionFirstLine", &l.functionFirstLine, [...]int64{152, 160, 176}},
		{"functionHandler", &l.functionHandler, [...]int64{56, 72, 88}},
		{"generatorFrame", &l.generatorFrame, [...]int64{56, 56, 56}},
		{"generatorDelegate", &l.generatorDelegate, [...]int64{152, 152, 152}},
		{"generatorPlaceholder", &l.generatorPlaceholder, [...]int64{184, 184, 184}},
		{"firstFrameless", &l.firstFrameless, [...]int64{none, none, 204}},
		{"lastFrameless", &l.lastFrameless, [...]int64{none, none, 207}},
	}
}

// The offsets that all versions share.
const (
	frameOp       = 0
	frameFunction = 24
	frameThis     = 32
	frameFlags    = 40
	frameCaller   = 48
	frameSize     = frameCaller + word // of all that we read

	functionType     = 0
	functionFlags    = 4
	functionName     = 8
	functionClass    = 16
	functionHeadSize = functionClass + word // internal functions have this part too
	className        = 8

	stringType   = 4
	stringLength = 16
	stringData   = 24

	opDetail = 20
	opLine   = 24
	opCode   = 28
	opSize   = 32
)

// The values that all versions share.
const (
	calledFromC  = 1 << 17 // among a frame's flags
	isTrampoline = 1 << 18 // among a function's

	typeInternal = 1
	typeUser     = 2
	typeEval     = 4

	typeString = 6
	typeBits   = 0xfffffc0f // the others are flags

	opCall         = 60
	opCallInternal = 129
	opCallByName   = 131
	opInclude      = 73
)

// inclusions names the code of a file or a string by the detail of the op that runs it.
var inclusions = map[uint32]string{1: "eval", 2: "include", 4: "include_once", 8: "require", 16: "require_once"}

// GCC's builds reserve these for the running frame and op.
const (
	frameRegister = amd64.R14
	opRegister    = amd64.R15
)

// bodySize counts from functionOpCount.
func (l *layout) bodySize() int { return int(l.functionFirstLine + word - l.functionOpCount) }

// versionOf goes by the header that PHP sends, since it exports its number only from 8.3.
func versionOf(file *elf.File) (version string, ok bool) {
	section := file.Section(".rodata")
	if section == nil {
		return "", false
	}
	_, text, _ := bytes.Cut(file.RawData(section), []byte("X-Powered-By: PHP/"))
	var major, minor uint8
	_, err := fmt.Fscanf(bytes.NewReader(text), "%d.%d", &major, &minor)
	return fmt.Sprintf("%d.%d", major, minor), err == nil
}

func layoutOf(file *elf.File) (l *layout, version string, err error) {
	version, ok := versionOf(file)
	if !ok {
		return nil, "", errors.New("this PHP does not say which version it is")
	}
	for column := range versions {
		if versions[column] != version {
			continue
		}
		l = new(layout)
		for _, f := range l.fields() {
			*f.value = f.values[column]
		}
		return l, version, nil
	}
	return nil, "", fmt.Errorf("this is PHP %s, which is not among those that are read %v", version, versions)
}
