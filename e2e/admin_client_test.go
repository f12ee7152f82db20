package e2e

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

// adminClient calls any of the gateway's methods, since each start of its command line takes seconds.
type adminClient struct {
	t    testing.TB
	conn *websocket.Conn
}

func dialAdmin(g *gateway) adminClient {
	conn, _, err := websocket.Dial(g.t.Context(), fmt.Sprintf("ws://127.0.0.1:%d", g.port), nil) //nolint:bodyclose // Dial closes it
	must(g.t, err)
	g.t.Cleanup(func() { _ = conn.CloseNow() })
	conn.SetReadLimit(-1)
	c := adminClient{g.t, conn}
	c.call("connect", object{"minProtocol": 3, "maxProtocol": 4, "role": "operator", "auth": object{"token": gatewayToken},
		"client": object{"id": "gateway-client", "mode": "backend", "version": "0", "platform": "linux"},
		"scopes": []string{"operator.read", "operator.write", "operator.admin"}})
	return c
}

func (c adminClient) call(method string, params object) object {
	c.t.Helper()
	return callAs[object](c, method, params)
}

func callAs[T any](c adminClient, method string, params object) (payload T) {
	c.t.Helper()
	must(c.t, wsjson.Write(c.t.Context(), c.conn, object{"type": "req", "id": method, "method": method, "params": params}))
	for {
		var frame struct {
			ID             string
			OK             bool
			Payload, Error json.RawMessage
		}
		must(c.t, wsjson.Read(c.t.Context(), c.conn, &frame))
		if frame.ID == method && !frame.OK {
			c.t.Fatalf("%s: %s", method, frame.Error)
		} else if frame.ID == method {
			must(c.t, json.Unmarshal(frame.Payload, &payload))
			return payload
		}
	}
}
