package secret

import (
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/pattern"
)

// rule finds a credential by the text around it. The last group of its pattern that matches is the credential.
type rule struct {
	// keywords are in lower case. The pattern is compiled and run only for a text that has one, since patterns are slow.
	keywords []string
	pattern  pattern.Lazy
	// accept judges a match by its first group. When it is nil, every match counts.
	accept func(first string) bool
}

const (
	keyBegins = `-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----`
	keyEnds   = `-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----`
	keyLines  = `[A-Za-z0-9+/=]{16,}(?:\s+[A-Za-z0-9+/=]{16,})*`
	argument  = `(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"'\\-][^\s"'\\]*))`
	userFlag  = `(?:^|[\s"'])(?:-[a-zA-Z]*[uU][ ]+|-[uU]|--(?:proxy-)?user[= ]*)(?:["'], *)?`
	user      = `(?:[a-zA-Z_][\w.@-]*|\d+[a-zA-Z][\w.@-]*)?`
	cookie    = `[\w.%-]+=(?:"[^"\s,}]+"|[^\s;"'\\]*)`
	// literal is a string in Python or JavaScript, and lastLiteral is one after a comma, with its inside as a group.
	literal       = `b?(?:"[^"\n]*"|'[^'\n]*')`
	lastLiteral   = `,\s*b?(?:"([^"\n]+)"|'([^'\n]+)')\s*`
	mysqlPassword = `:(/?[^\s"'/][^\s"']*)@(?:tcp[46]?\(|unix\(|/\w)`
)

// translatedNames are "password", "key" and "token" in other languages.
var translatedNames = keywords("密码", "密碼", "口令", "密钥", "密鑰", "秘钥", "令牌", "パスワード", "비밀번호", "пароль", "passwort", "contraseña")

func keywords(words ...string) []string { return words }

var rules = []rule{
	// A private key, whole or cut at either end.
	{keywords("private key"), pattern.New(`(?s)` + keyBegins + `\s*(\S.*?)\s*` + keyEnds), nil},
	{keywords("private key"), pattern.New(keyBegins + `\s*(` + keyLines + `)`), nil},
	{keywords("private key"), pattern.New(`(` + keyLines + `(?:\s+[A-Za-z0-9+/=]+)?)\s*` + keyEnds), nil},

	// A JWT, and a Telegram bot's address.
	{keywords("eyj"), pattern.New(`(eyJ[\w-]{8,}\.[\w.-]*[\w-])`), nil},
	{keywords("/bot"), pattern.New(`/bot(\d+:[\w-]+)`), nil},

	// Addresses.
	{keywords("@"), pattern.New(`://(?:[^/\s:"'\[]*:(?:([^\s/"']+)|([^\s"'@\d/][^\s"'@]*))|([\w-]{20,}))@`), nil},
	{keywords("@tcp", "@unix", "@/"), pattern.New(`\w` + mysqlPassword), nil},
	{keywords("hook"), pattern.New(`(?:/api/(?:v\d+/)?webhooks/|hooks\.slack\.com/|/bot/v2/hook/)([\w/-]+)`), nil},
	{keywords("hc-ping"), pattern.New(`hc-ping\.com/([\w/-]+)`), nil},

	// Headers.
	{keywords("bearer"), pattern.New(`(?i)\bbearer[ \t]+([\w.~+/=-]{7,}[\w=])`), isNotPlainWord},
	{keywords("cookie"), pattern.New(`(?i)cookie["']?[ \t]*[:=][ \t]*["'\[]?(` + cookie + `(?:; *` + cookie + `)*)`), nil},

	// Pairs of a name and its value, or of a user and a password. Square brackets more often hold a list of names.
	{keywords(`('`, `("`, `(b'`, `(b"`), pattern.New(`\(b?["'](\w[\w-]*)["']` + lastLiteral + `\)`), isSecretHeader},
	{keywords(`',`, `",`), pattern.New(`\[\s*b?["'](\w+-[\w-]+|[Aa]uthorization)["']` + lastLiteral + `\]`), IsSecretName},
	{keywords("auth", "login("),
		pattern.New(`(?i:auth["']? ?[=:]? ?|login)\(\s*(?:` + literal + `|\w+)` + lastLiteral + `\)`), nil},

	// Names in other languages. A value is in ASCII, as a remark in most of them is not.
	{translatedNames,
		pattern.New(`(?i:` + strings.Join(translatedNames, "|") + `)["']?[ \t]*[:：=][ \t]*["'“「]?([!#-&(-~]+)`), isNotProse},

	// Commands.
	{keywords("curl", "-u"),
		pattern.New(userFlag + `(?:"` + user + `:([^"\n]+)"|'` + user + `:([^'\n]+)'|` + user + `:([^\s"'\\/][^\s"'\\]*))`), nil},
	{keywords("mysql", "mariadb"), pattern.New(`\b(?:mysql|mariadb)[^\n|;]*? -p` + argument), nil},
	{keywords("sshpass", " login "), pattern.New(`\b(?:sshpass|(?:docker|podman) login[^\n|;]*?) -p ?` + argument), nil},
	{keywords("redis-cli"), pattern.New(`\bredis-cli[^\n|;]*? -a ` + argument), nil},

	// Names and values that no "=" or ":" joins.
	{keywords("machine "), pattern.New(`\bmachine \S+\s+login \S+\s+password (\S+)`), nil},
	{keywords("password"), pattern.New(`(?i)\bpassword (?:is |was )?["']?([\w!#$%&*+@^~-]*[\w!#$%&*+@^~])`), hasLettersAndDigits},
	{keywords("</"), pattern.New(`<([\w:-]+)>([^<\n]+)</`), IsSecretName},
	{keywords("</key>"), pattern.New(`<key>([\w-]+)</key>\s*<string>([^<]+)`), IsSecretName},
	{keywords(`"value"`), pattern.New(`"name": ?"([\w-]+)",\s*"value": ?"((?:[^"\\\n]|\\.)+)`), IsSecretName},
}

func isNotPlainWord(text string) bool { return !isPlainWord(text) }

func isNotProse(text string) bool { return !isPlaceholder(text) && !inWordList(text, proseWords) }

func isSecretHeader(name string) bool { return IsSecretName(name) || lastWord(name) == "cookie" }

func hasLettersAndDigits(text string) bool { return hasAny(text, isDigit) && hasAny(text, isLetter) }

// findByRules returns the credentials that one of the rules finds.
func findByRules(text string) (found []span) {
	lower := strings.ToLower(text)
	for _, r := range rules {
		if !slices.ContainsFunc(r.keywords, func(keyword string) bool { return strings.Contains(lower, keyword) }) {
			continue
		}
		for _, groups := range r.pattern().FindAllStringSubmatchIndex(text, -1) {
			if r.accept == nil || r.accept(text[groups[2]:groups[3]]) {
				found = append(found, lastGroup(groups))
			}
		}
	}
	return found
}

func lastGroup(groups []int) span {
	for groups[len(groups)-1] < 0 {
		groups = groups[:len(groups)-2]
	}
	return span{groups[len(groups)-2], groups[len(groups)-1]}
}
