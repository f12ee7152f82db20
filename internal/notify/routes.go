package notify

import (
	"slices"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
)

// Routes addresses notes. The zero value has nobody to tell.
type Routes struct {
	configured []record.Message // one without a note for each channel that gets alerts
	// byName has the same for every channel.
	byName  map[string]record.Message
	gateway bool // the gateway can post to chats
}

// NewRoutes gives the routes of a config.
func NewRoutes(cfg *config.Config) Routes {
	routes := Routes{byName: map[string]record.Message{}, gateway: cfg.Gateway.Kind == config.KindOpenClaw}
	for _, c := range cfg.Notify {
		address := record.Message{Channel: c.Name}
		if c.Kind == config.NotifyGateway {
			address = record.Message{Channel: record.GatewayChannel, Chat: c.Chat()}
		}
		routes.byName[c.Name] = address
		if !c.JobsOnly {
			routes.configured = append(routes.configured, address)
		}
	}
	return routes
}

// ToRecipients addresses note to the channels and the chat that a job names, or to the owner if it names none.
func (r Routes) ToRecipients(note record.Note, job config.Job) []record.Message {
	if !job.HasRecipients() {
		return r.ToOwner(note)
	}
	var own Routes
	for _, name := range job.Notify {
		if address, known := r.byName[name]; known {
			own.configured = append(own.configured, address)
		}
	}
	return own.address(note, job.To != "", job.Chat())
}

// ToOwner addresses note to every channel that gets alerts, and through the gateway
// to the owner, who is looked up when it is sent.
func (r Routes) ToOwner(note record.Note) []record.Message {
	return r.address(note, r.gateway, record.Chat{})
}

// ToConversation addresses note to chat, unless that is zero, and to every channel that gets alerts.
func (r Routes) ToConversation(note record.Note, chat record.Chat) []record.Message {
	return r.address(note, r.gateway && chat.To != "", chat)
}

// ToChat addresses note to chat and nowhere else.
func (Routes) ToChat(note record.Note, chat record.Chat) []record.Message {
	return Routes{}.address(note, chat.To != "", chat)
}

// CarriesAlerts reports whether alerts are addressed to a destination.
func (r Routes) CarriesAlerts(destination string) bool {
	return slices.ContainsFunc(r.ToOwner(record.Note{}), func(m record.Message) bool { return m.Destination() == destination })
}

// HasChannel reports whether messages are still addressed to the channel of that name.
func (r Routes) HasChannel(channel string) bool {
	_, configured := r.byName[channel]
	return configured || channel == record.GatewayChannel && r.gateway
}

func (r Routes) address(note record.Note, toChat bool, chat record.Chat) []record.Message {
	addresses := r.configured
	if toChat {
		addresses = append([]record.Message{{Channel: record.GatewayChannel, Chat: chat}}, addresses...)
	}
	var messages []record.Message
	for _, m := range addresses {
		if !slices.ContainsFunc(messages, func(other record.Message) bool { return other.Destination() == m.Destination() }) {
			m.Note, m.Delivery = note, record.DeliveryPending
			messages = append(messages, m)
		}
	}
	return messages
}

// chats lists where the gateway posts an alert, the owner's chat first.
func (r Routes) chats(owner record.Chat) []record.Chat {
	var chats []record.Chat
	for _, m := range r.ToConversation(record.Note{}, owner) {
		if m.Chat.To != "" {
			chats = append(chats, m.Chat)
		}
	}
	return chats
}

// Describe says where alerts go. gateway may be nil.
func (r Routes) Describe(gateway Gateway) record.Routes {
	described := record.Routes{Channels: []string{}, Chats: []string{}}
	for _, m := range r.configured {
		if m.Channel != record.GatewayChannel {
			described.Channels = append(described.Channels, m.Channel)
		}
	}
	if gateway != nil {
		for _, chat := range r.chats(gateway.Owner()) {
			described.Chats = append(described.Chats, chat.Place())
		}
		described.OwnerBot = len(described.Channels) == 0 && len(gateway.OwnerBots()) > 0
	}
	const fix = " Add a [[notify]] channel to config.toml, then run `clawsup notify test`."
	switch {
	case len(described.Channels) > 0, described.OwnerBot:
	case r.gateway:
		described.Warning = "Nothing could reach the owner when the gateway is down." + fix
	default:
		described.Warning = "Nothing could reach the owner, whether the gateway is down or a job fails." + fix
	}
	return described
}
