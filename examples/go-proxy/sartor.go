package main

// #cgo CFLAGS: -I${SRCDIR}/../../host/capi/include
// #cgo LDFLAGS: -lsartor
// #include <stdlib.h>
// #include "sartor.h"
import "C"

import (
	"errors"
	"unsafe"
)

// Engine holds loaded policies, and swaps them as their files change. Goroutines may share it.
type Engine struct{ handle *C.sartor_engine }

// Open takes the options that sartor.h lists.
func Open(options ...string) (Engine, error) {
	array := make([]*C.char, len(options)+1)
	for at, option := range options {
		array[at] = C.CString(option)
		defer C.free(unsafe.Pointer(array[at]))
	}
	var engine Engine
	result := C.sartor_open(&array[0], &engine.handle)
	defer C.sartor_result_free(result)
	if C.sartor_result_code(result) != C.SARTOR_OK {
		return engine, errors.New(C.GoString(C.sartor_result_message(result)))
	}
	return engine, nil
}

// Render gives 200 and the rendered manifests, or another HTTP status and a Kubernetes Status.
func (engine Engine) Render(manifests []byte) (int, []byte) {
	result := C.sartor_render(engine.handle, (*C.char)(unsafe.Pointer(unsafe.SliceData(manifests))), C.size_t(len(manifests)))
	defer C.sartor_result_free(result)
	var length C.size_t
	body := C.sartor_result_body(result, &length)
	return int(C.sartor_result_http_status(result)), C.GoBytes(unsafe.Pointer(body), C.int(length))
}
