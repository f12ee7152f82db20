package e2e

import (
	"fmt"
	"testing"
)

func TestPipeInPlaceOfTheGatewaysConfigHangsNothing(t *testing.T) {
	t.Parallel()
	h, hook := newHome(t), newWebhook(t)
	file := h.path("openclaw.json")
	replaceWithPipe(t, file)
	gateway := fmt.Sprintf("[gateway]\nmanager = 'rpc'\nconfig_file = %q\nhealth_url = 'http://127.0.0.1:%d/readyz'", file, freePort(t))
	h.configure(gateway, "probe_interval = '100ms'", hook.toml("ops"))
	h.startDaemon()
	hook.await(t, "gateway_down")
	h.run("audit").exits(0)
}
