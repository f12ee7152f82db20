package standin

import "time"

// Login is a stored login to the provider "acme".
type Login struct {
	// Type is "token" or "oauth". Refreshable means that an OAuth login has a refresh token.
	Type        string
	Refreshable bool
	EndsAt      time.Time
}

func (g *generation) authStatus(call) reply {
	providers := []object{{"provider": "mock", "status": "static", "profiles": []object{}, "apiKey": object{"source": "config"}}}
	if login := g.faults().Login; login != nil {
		providers = append(providers, login.provider())
	}
	return ok(object{"providers": providers})
}

func (l Login) provider() object {
	left, warning, status := time.Until(l.EndsAt), 24*time.Hour, "ok"
	if l.Refreshable {
		warning = 5 * time.Minute
	}
	if left <= 0 {
		status = "expired"
	} else if left <= warning {
		status = "expiring"
	}
	profile := object{"profileId": "acme:manual", "type": l.Type, "status": status}
	provider := object{"provider": "acme", "status": status, "profiles": []object{profile}}
	if l.Type == "oauth" || left > 0 {
		profile["expiry"] = object{"at": l.EndsAt.UnixMilli(), "remainingMs": left.Milliseconds()}
		provider["expiry"] = profile["expiry"]
	}
	return provider
}
