package secret

import (
	"strings"

	"github.com/clawsup/clawsup/internal/pattern"
)

// The prefixes that services give their keys.
var (
	// certainPrefixes begin nothing else, so they count even in the middle of a word.
	certainPrefixes = []string{
		"ghp_", "gho_", "ghu_", "ghr_", "github_pat_", "glpat-", "glrt-", "gldt-", // GitHub, GitLab
		"sk-ant-", "sk-proj-", "sk-svcacct-", "sk-or-v1-", "pplx-", "nvapi-", "tvly-", // Anthropic, OpenAI, and other model services
		"AIza", "GOCSPX-", // Google
		"xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxc-", "xoxe-", "xapp-1-", // Slack
		"whsec_", "shpat_", "shpss_", "sq0atp-", "sq0csp-", // Stripe, Shopify, Square
		"dckr_pat_", "dop_v1_", "doo_v1_", "tskey-", "lin_api_", "sntrys_", "sntryu_", "AGE-SECRET-KEY-1",
	}
	// likelyPrefixes may begin a name too, so they count only at the start of a word that goes on as a key does.
	likelyPrefixes = []string{
		"sk-", "sk_", "rk_live_", "rk_test_", "ghs_", "AKIA", "ASIA", "ABSK", "ya29.", "1//0", "npm_", "pypi-",
		"hf_", "gsk_", "xai-", "r8_",
		"SG.", "hvs.", "glsa_", "glc_", "ntn_", "sbp_", "ATATT3", "PMAK-", "tk_",
	}
)

// shortestKey is the least that follows a certain prefix.
const shortestKey = 10

// botToken is that of a Telegram or a Discord bot, which has no prefix. None is shorter than shortestBotToken.
var botToken = pattern.New(`\d{8,}:[\w-]{35,}|\b[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}`)

const shortestBotToken = 44

// findBotTokens searches only long words, since the pattern is slow.
func findBotTokens(text string) (found []span) {
	for at := 0; at < len(text); {
		length := lengthWhile(text[at:], func(c byte) bool { return isNamePart(c) || c == ':' })
		if length >= shortestBotToken {
			for _, match := range botToken().FindAllStringIndex(text[at:at+length], -1) {
				found = append(found, span{at + match[0], at + match[1]})
			}
		}
		at += length + 1
	}
	return found
}

// findKeys returns the keys that are recognised by their own format, wherever they stand.
func findKeys(text string) []span {
	found := findBotTokens(text)
	for _, prefix := range certainPrefixes {
		found = appendKeys(found, text, prefix, func(_, body string) bool { return len(body) >= shortestKey })
	}
	for _, prefix := range likelyPrefixes {
		found = appendKeys(found, text, prefix, func(before, body string) bool {
			return (before == "" || !isAlphanumeric(before[len(before)-1])) && looksLikeKeyBody(body)
		})
	}
	return found
}

// appendKeys finds each word with a prefix in it that isKey accepts, given the text before the prefix and the word after it.
func appendKeys(found []span, text, prefix string, isKey func(before, body string) bool) []span {
	isPart := func(c byte) bool { return isNamePart(c) && (c != '.' || strings.HasSuffix(prefix, ".")) }
	done := 0
	for _, s := range appendOccurrences(nil, text, prefix) {
		ahead := text[s.end:min(s.end+lookAhead, len(text))]
		if s.start >= done && isKey(text[:s.start], ahead[:lengthWhile(ahead, isPart)]) {
			done = s.end + lengthWhile(text[s.end:], isPart)
			found = append(found, span{s.start, len(strings.TrimRight(text[:done], "."))})
		}
	}
	return found
}

// looksLikeKeyBody tells a key from words that are joined by dashes, by a long unbroken run or by a mix of all kinds of characters.
func looksLikeKeyBody(body string) bool {
	for part := range strings.FieldsFuncSeq(body, func(r rune) bool { return !isAlphanumeric(byte(r)) }) {
		if len(part) >= shortestRandom {
			return true
		}
	}
	return len(body) >= shortestRandom && hasAny(body, isDigit) && hasAny(body, isUpper) && hasAny(body, isLower)
}
