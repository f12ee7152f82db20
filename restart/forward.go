package restart

import "github.com/clawsup/clawsup/internal/configs"

// MaxConfig is configs.MaxSize.
const MaxConfig = configs.MaxSize

// ConfigHash is configs.Hash of the gateway's config file.
func ConfigHash(g Gateway) string { return configs.Hash(g.ConfigFile()) }
