//go:build !unix

package project

import "os/exec"

func isolate(*exec.Cmd) {}
