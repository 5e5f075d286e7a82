package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"runtime"
	"strings"

	"github.com/shirou/gopsutil/v4/host"
	"github.com/shirou/gopsutil/v4/mem"

	"opsmesh/fsm/core"
	"opsmesh/fsm/task"
)

// detect gives what the machine knows of itself without asking the network. What it cannot tell stays out.
func detect(ctx context.Context) map[string]any {
	facts := map[string]any{"kernel": runtime.GOOS, "num_cpus": runtime.NumCPU()}
	if name, err := os.Hostname(); err == nil {
		facts["host"] = name
	}
	if platform, family, release, err := host.PlatformInformationWithContext(ctx); err == nil {
		facts["os"], facts["os_family"], facts["osrelease"] = platform, family, release
	}
	if release, err := host.KernelVersionWithContext(ctx); err == nil {
		facts["kernelrelease"] = release
	}
	if arch, err := host.KernelArch(); err == nil {
		facts["cpuarch"] = arch
	}
	if memory, err := mem.VirtualMemoryWithContext(ctx); err == nil {
		facts["mem_total"] = memory.Total >> 20
	}
	ipv4, ipv6 := []string{}, []string{}
	addresses, _ := net.InterfaceAddrs() // then none is known
	for _, address := range addresses {
		if subnet, ok := address.(*net.IPNet); ok && subnet.IP.To4() != nil {
			ipv4 = append(ipv4, subnet.IP.String())
		} else if ok {
			ipv6 = append(ipv6, subnet.IP.String())
		}
	}
	facts["ipv4"], facts["ipv6"] = ipv4, ipv6
	return facts
}

// Facts gives the detected facts as targets read them. A list has spaces between its items.
func Facts(ctx context.Context) map[string]string {
	facts := map[string]string{}
	for name, value := range detect(ctx) {
		if items, isList := value.([]string); isList {
			value = strings.Join(items, " ")
		}
		facts[name] = fmt.Sprint(value)
	}
	return facts
}

// grains gives the facts, and the labels over them.
func (r Runner) grains(ctx context.Context, call task.Call) task.Result {
	facts := detect(ctx)
	_ = json.Unmarshal(call.Vars["labels"], &facts) // the mesh has written them
	facts["id"], facts["labels"] = r.Node, call.Vars["labels"]
	return returned(core.JSON(facts))
}
