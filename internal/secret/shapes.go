package secret

import (
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/pattern"
)

// shape is a credential that is known by what surrounds it. The last group of its pattern that matches is the credential.
type shape struct {
	// clues are in lower case. The pattern is compiled and run only for a text that has one, since patterns are slow.
	clues   []string
	pattern pattern.Lazy
	// holds judges a match by its first group. When it is nil, every match counts.
	holds func(first string) bool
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

// foreignNames are "password", "key" and "token" in other languages.
var foreignNames = clues("密码", "密碼", "口令", "密钥", "密鑰", "秘钥", "令牌", "パスワード", "비밀번호", "пароль", "passwort", "contraseña")

func clues(words ...string) []string { return words }

var shapes = []shape{
	// A private key, whole or cut at either end.
	{clues: clues("private key"), pattern: pattern.New(`(?s)` + keyBegins + `\s*(\S.*?)\s*` + keyEnds)},
	{clues: clues("private key"), pattern: pattern.New(keyBegins + `\s*(` + keyLines + `)`)},
	{clues: clues("private key"), pattern: pattern.New(`(` + keyLines + `(?:\s+[A-Za-z0-9+/=]+)?)\s*` + keyEnds)},

	// A JWT, and a Telegram bot's address.
	{clues: clues("eyj"), pattern: pattern.New(`(eyJ[\w-]{8,}\.[\w.-]*[\w-])`)},
	{clues: clues("/bot"), pattern: pattern.New(`/bot(\d+:[\w-]+)`)},

	// Addresses.
	{clues: clues("@"), pattern: pattern.New(`://(?:[^/\s:"'\[]*:(?:([^\s/"']+)|([^\s"'@\d/][^\s"'@]*))|([\w-]{20,}))@`)},
	{clues: clues("@tcp", "@unix", "@/"), pattern: pattern.New(`\w` + mysqlPassword)},
	{clues: clues("hook"), pattern: pattern.New(`(?:/api/(?:v\d+/)?webhooks/|hooks\.slack\.com/|/bot/v2/hook/)([\w/-]+)`)},
	{clues: clues("hc-ping"), pattern: pattern.New(`hc-ping\.com/([\w/-]+)`)},

	// Headers.
	{clues: clues("bearer"), pattern: pattern.New(`(?i)\bbearer[ \t]+([\w.~+/=-]{7,}[\w=])`), holds: isNoWord},
	{clues: clues("cookie"), pattern: pattern.New(`(?i)cookie["']?[ \t]*[:=][ \t]*["'\[]?(` + cookie + `(?:; *` + cookie + `)*)`)},

	// Pairs of a name and its value, or of a user and a password. Square brackets more often hold a list of names.
	{clues: clues(`('`, `("`, `(b'`, `(b"`), pattern: pattern.New(`\(b?["'](\w[\w-]*)["']` + lastLiteral + `\)`), holds: isSecretHeader},
	{clues: clues(`',`, `",`), pattern: pattern.New(`\[\s*b?["'](\w+-[\w-]+|[Aa]uthorization)["']` + lastLiteral + `\]`), holds: Named},
	{
		clues:   clues("auth", "login("),
		pattern: pattern.New(`(?i:auth["']? ?[=:]? ?|login)\(\s*(?:` + literal + `|\w+)` + lastLiteral + `\)`),
	},

	// Names in other languages. A value is in ASCII, as a remark in most of them is not.
	{
		clues:   foreignNames,
		pattern: pattern.New(`(?i:` + strings.Join(foreignNames, "|") + `)["']?[ \t]*[:：=][ \t]*["'“「]?([!#-&(-~]+)`),
		holds:   isNoRemark,
	},

	// Commands.
	{
		clues:   clues("curl", "-u"),
		pattern: pattern.New(userFlag + `(?:"` + user + `:([^"\n]+)"|'` + user + `:([^'\n]+)'|` + user + `:([^\s"'\\/][^\s"'\\]*))`),
	},
	{clues: clues("mysql", "mariadb"), pattern: pattern.New(`\b(?:mysql|mariadb)[^\n|;]*? -p` + argument)},
	{clues: clues("sshpass", " login "), pattern: pattern.New(`\b(?:sshpass|(?:docker|podman) login[^\n|;]*?) -p ?` + argument)},
	{clues: clues("redis-cli"), pattern: pattern.New(`\bredis-cli[^\n|;]*? -a ` + argument)},

	// Names and values that no "=" or ":" joins.
	{clues: clues("machine "), pattern: pattern.New(`\bmachine \S+\s+login \S+\s+password (\S+)`)},
	{clues: clues("password"), pattern: pattern.New(`(?i)\bpassword (?:is |was )?["']?([\w!#$%&*+@^~-]*[\w!#$%&*+@^~])`), holds: isMixed},
	{clues: clues("</"), pattern: pattern.New(`<([\w:-]+)>([^<\n]+)</`), holds: Named},
	{clues: clues("</key>"), pattern: pattern.New(`<key>([\w-]+)</key>\s*<string>([^<]+)`), holds: Named},
	{clues: clues(`"value"`), pattern: pattern.New(`"name": ?"([\w-]+)",\s*"value": ?"((?:[^"\\\n]|\\.)+)`), holds: Named},
}

func isNoWord(text string) bool { return !isPlainWord(text) }

func isNoRemark(text string) bool { return !isStandIn(text) && !listed(text, proseWords) }

func isSecretHeader(name string) bool { return Named(name) || lastWord(name) == "cookie" }

func isMixed(text string) bool { return hasAny(text, isDigit) && hasAny(text, isLetter) }

// findShapes returns the credentials that have one of the shapes.
func findShapes(text string) (found []span) {
	lower := strings.ToLower(text)
	for _, s := range shapes {
		if !slices.ContainsFunc(s.clues, func(clue string) bool { return strings.Contains(lower, clue) }) {
			continue
		}
		for _, groups := range s.pattern.FindAllStringSubmatchIndex(text, -1) {
			if s.holds == nil || s.holds(text[groups[2]:groups[3]]) {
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
