//go:build !linux

package runner

import "os"

func free(*os.File, int64, int64) {}
