package secret_test

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/clawsup/clawsup/internal/secret"
)

// fake returns the body of a key, of about n characters.
func fake(n int) string { return strings.Repeat("Fake0", n/5+1)[:n] }

func pemLine(word string) string { return "-----" + word + " RSA PRIVATE KEY-----" }

// leaks are texts in which each «part» must be hidden, and nothing else.
func leaks() []string {
	texts := []string{
		"password: «x»", "password: «hunter»", "Password:«hunter2» refused", "login failed, password: «swordfish» (user bob)",
		"api_key = «x»", `api_key = "«a b»" # TOML`, `password = """«a"b»"""`, "secret: '«a b»'", "apiKey => '«abc»',", "token := `«abc»`",
		"db:\n  password: «correct horse battery»\n  port: 5432",
		"password: |\n  «one\n  two»\nport: 1", `password: "«never closed»` + "\nnext",
		"OPENAI_API_KEY=«abc» next", "export PGPASSWORD=«p@ss;w,rd!» ; psql", "MYSQL_PWD=«abc»", "API_KEY_2=«abc»", "DB_PASS=«1234»",
		"SECRET_KEY_BASE=«" + fake(32) + "»", "GITHUB_TOKEN_WORK=«" + fake(20) + "»", "API key: «abc123»", `env["API_KEY"] = "«abc»"`,
		"aws_secret_access_key = «/Fake0+" + fake(33) + "»", "Server=db;Pwd=«abc»;Uid=me", "password=«$ecret1»", "password=«{abc}»",
		"//registry.npmjs.org/:_authToken=«abc»", `{"auth": "«` + fake(24) + `»"}`, "the password is «hunter2»",
		`{"botToken": "«1:a b»"}`, `{"password":"«a\"b»","user":"me"}`, `{"password":«123456»,"a":1}`, `{"api_keys": [«"a", "b"»]}`,
		`{"name":"DB_PASSWORD","value":"«abc»"}`, "<password>«abc»</password>", "<key>API_TOKEN</key>\n<string>«abc»</string>",
		"machine example.net login me password «abc»", "x-api-key: «sesame» was sent", "password=«!@#$%»",

		"x-api-key: «abc»", `curl -H "X-Api-Key: «abc»" https://example.net`, "map[X-Api-Key:[«abc»]]", "PRIVATE-TOKEN: «abc»",
		"Authorization: token «x»", "Authorization: Bearer «abcdef»", "> authorization: Basic «bWU6cHc=»\r\n", "Authorization: «abc123»",
		"Authorization: «Custom abc123»", `{"Authorization":"«Bearer abc»"}`, "sent Bearer «abcdef123456» twice",
		"bad token «" + fake(24) + "» given",
		"Cookie: «a=b; sid=c»\nHost: x", "Set-Cookie: «sid=abc; Path=/»", `{"cookie":"«sid=abc»"}`,

		"GET https://example.net/v1?token=«x»&page=2", "https://example.net/?a=1&access_token=«abc»#top", "https://example.net/?key=«abc»",
		"https://example.net/b?X-Amz-Signature=«abc»&x=1", "https://example.net/b?sv=1&sig=«a%2Fb»",
		"https://example.net/cb?code=«" + fake(20) + "»",
		"https://me:«pw»@host/", "redis://:«p@ss»@host:6379", "postgres://me:«a/b»@host/db",
		"https://«" + fake(32) + "»@example.net/repo.git",
		"https://api.telegram.org/bot«11:ab»/send", "https://discord.com/api/webhooks/«1/abc»", "https://hooks.slack.com/«services/T/B/x»",
		"next=https%3A%2F%2Fme%3A«pw»%40host", "next=%2Fa%3Ftoken%3D«abc»%26b%3D1",

		"curl -u a:«b» https://example.net", "curl -sSu 'a:«b c»' x", "curl --user=a:«1234»", "curl -ua:«b»", "['curl', '-u', 'a:«b»']",
		"run --password «x»", "run --api-key «abc» --port 1", "run --token=«abc»", `run --password "«a b»"`, "['run', '--token', '«abc»']",
		"mysql -u root -p«abc» db", "sshpass -p «abc» ssh host", "docker login -u me -p «abc»", "redis-cli -a «abc» ping",

		`{"body":"{\"password\":\"«abc»\",\"user\":\"me\"}"}`, `{"a":"{\"b\":\"{\\\"token\\\": \\\"«abc»\\\"}\"}"}`,
		`{"log":"start\npassword: «abc»\nend"}`, `{"log":"\u001b[1mpassword\u001b[0m: «abc»"}`, `{"url":"/a?b=1\u0026key=«abc»"}`,

		"auth: { username: 'bob', pass: '«Zq9hunter38»' }", "pass: «Zq9a1b2c3»", `{"pass":"«swordfish»"}`, "user=bob pw=«hunter2» x",
		"PASS: «Zq9a1b2c3»", "DBPASS=«abc» psql", "smtppass: «Zq9a1b2c3»", "BASIC_AUTH=«bob:abc»",
		"Incorrect API key provided: «Zq9hunter36abcdef»", "bad token given: '«Zq9hunter36»'.", "the secret is: «Zq9hunter36».",
		"+ aws configure set aws_secret_access_key «Zq9hunter45»", "npm config set _authToken «abc»", "launchctl setenv API_TOKEN «abc»",
		"set -x API_TOKEN «Zq9hunter45»",
		"[(b'x-api-key', b'«Zq9hunter15»')]", `[("Authorization", "«Basic abc»"), ("Host", "a")]`, "[ 'x-api-key', '«abc»' ]",
		"(b'cookie', b'«a=b»')", "bob:«Zq9hunter30»@tcp(db:3306)/app", "open bob:«p@s:s»@unix(/a.sock)/app",
		"mysql://bob:«abc»@tcp(db)/app",
		"bob:«abc»@/app", "auth=('bob', '«Zq9hunter39»')", `HTTPBasicAuth("bob", "«a b»")`, "smtp.login('bob', '«abc»')",
		"密码：«Zq9hunter34»", "数据库密码: «abc»，请重试", "password：«abc»", `{"密钥": "«abc»"}`, "Пароль: «abc»",
		"password:\n  «Zq9hunter21»\nport: 1", "db:\r\n  password:\r\n    «correct horse»\r\n  port: 1", "token:\n\t«abc»",
		"password:\n  «one\n  two»\nport: 1", "\"password\":\n  \"«abc»\",\n  \"port\": 1", "login with password:\n  «Zq9hunter21»",
		"pass:\n  «Zq9hunter21»",
		"password: «correct horse Zq9hunter22»\nport: 1", "a:\n  - passphrase: «it is Zq9hunter22»\r\n", "db_password: «basic horse 9»",
		`{"log":"a\npassword: «correct horse 9»","n":1}`,

		pemLine("BEGIN") + "\n«" + fake(64) + "\nFake==»\n" + pemLine("END") + "\ndone",
		pemLine("BEGIN") + "\n«" + fake(64) + "\n" + fake(30) + "»",
		"«" + fake(64) + "\nFake==»\n" + pemLine("END"),
	}
	for _, key := range []string{
		"ghp_" + fake(36), "ghs_" + strings.Repeat("x", 36), "github_pat_" + fake(22) + "_" + fake(59), "glpat-" + fake(20),
		"AIza" + fake(35), "ya29." + fake(40), "GOCSPX-" + fake(28), "AKIA" + strings.Repeat("FAKE", 4), "sk_live_" + fake(24),
		"rk_test_" + fake(24), "whsec_" + fake(32), "xoxb-" + "1111-2222-" + fake(24), "xapp-1-" + fake(24), "sk-" + fake(48),
		"sk-proj-" + fake(40), "sk-ant-" + "api03-fake-fake-fake", "npm_" + fake(36), "pypi-" + fake(50), "hf_" + fake(34),
		"SG." + fake(22) + "." + fake(43), "gsk_" + fake(52), "eyJ" + fake(17) + ".eyJ" + fake(30) + "." + fake(43),
		"111111111:AA" + fake(33), "M" + fake(25) + "." + fake(6) + "." + fake(38),
	} {
		texts = append(texts, "401 for «"+key+"».")
	}
	return texts
}

var ordinary = []string{
	"token count: 512", "max_tokens: 4096", "max_tokens=4096 k", `{"input_tokens":12,"tokens":3}`, "PWD=/x OLDPWD=/y",
	"invalid token: expired", "cannot refresh token: connection refused", "token: malformed", "Error: password: required",
	"cannot read the token: open /home/me/token: no such file", "gateway.auth.token: must be a string",
	"hooks.enabled requires hooks.token",
	"Invalid API key · Please run /login", "SyntaxError: Unexpected token: '}'", "authorization: failed for me", "auth: ok",
	"Enter password:\nSorry, try again.", `{"prompt":"Password:","tries":1}`, `{"token":null,"secret":"","password":false}`,
	`"credentials": {`, "TOKEN=$TOKEN PASSWORD=${PASSWORD} secret=<yours> token=****", "if token == nil", "Token::parse",
	"TOKEN_FILE=/run/secrets/token", "SSH_KEY=/home/me/.ssh/id_ed25519", "credentials: ~/.config/gcloud/a.json", "token_type: bearer",
	"commit 3af7502d6813ad3af7502d6813ad3af7502d6813", "session_id: 123e4567-e89b-12d3-a456-426614174000",
	"sha256:" + strings.Repeat("ab12", 16),
	"/home/me/task-management-dashboard-2024/sk-learn-pipeline-report.py", "task_test_something_rather_long",
	"npm_config_cache_folder_name",
	"sessionKey: agent:main:telegram:direct:4343", "--session-key agent:main", "key: name", "sort_key=date", "pass: 12 fail: 0",
	"give --token or --password", "docker login --password-stdin example.net", "psql --no-password mydb", "gateway run --auth token",
	"docker run -u 1000:1000 x", "date -u +%H:%M", "rsync -avu host:/a /b", "mysql -u root -p db", "mkdir -p a/b",
	"http://localhost:8080/users/me@example.net", "ssh://git@example.net/a.git", "https://example.net/?code=404&page=2",
	"the bearer authentication failed", "the password is wrong", "Cookie: missing", "100% of C:\\users\\new", "--- PASS: TestLogin (0.1s)",
	"/etc/passwd:12: bad line", "secret_inline: OPENAI_API_KEY is written here", "expected " + pemLine("BEGIN") + " here",
	"refresh-token: 3 runs failed", "rotate-secret: failed (auth)", "time to first token: 512ms",
	"cannot get token: server went away",
	"pass: 12", "tests pass: true", "PASS: TestFoo", "--- PASS: TestX (0.1s)", "--- PASS: TestBase64Encoding (0.1s)", "PASS: sha256.sh",
	"pass: 1m30.5s", "first pass: done", `{"pass":"12/15"}`, "BYPASS=cache1 SSH_ASKPASS=ksshaskpass", "sshpass: cannot run ssh",
	"No API key provided: set one", "token used: 512", "the token is: expired", "openclaw config set gateway.auth.token <token>",
	"aws configure set region eu-west-1", "set OPENAI_API_KEY before running", "[(b'host', b'db1')]", "required: ['token', 'channel']",
	"bob@tcp(db:3306)/app", "auth=('bob', password)", "密码：错误", "密码：****", "令牌: expired",
	"password:\n  file: /run/a\nport: 1", "db:\n  password:\n  port 1", "credentials:\n  - name: a", "password:\n  is required",
	"password:\n  ${PASSWORD}", "Enter password:\n  Sorry, try again.", "password: must be 8 characters long", "password: ${A} # see 12",
}

func TestMaskHidesTheUsualShapes(t *testing.T) {
	for _, marked := range leaks() {
		text, want := "", ""
		for i, part := range strings.Split(strings.ReplaceAll(marked, "»", "«"), "«") {
			text += part
			if i%2 == 1 {
				part = "[secret]"
			}
			want += part
		}
		if got := secret.Mask(text); got != want {
			t.Errorf("Mask(%q)\n got %q\nwant %q", text, got, want)
		}
	}
}

func TestMaskLeavesOrdinaryText(t *testing.T) {
	for _, text := range ordinary {
		if got := secret.Mask(text, "hunter22", "k", ""); got != text {
			t.Errorf("Mask(%q) = %q", text, got)
		}
	}
}

func TestMaskSeesThroughTerminalEscapes(t *testing.T) {
	for text, want := range map[string]string{
		"\x1b[1;31mpassword\x1b[0m: \x1b[38:5:1mabc\x1b[m":         "password: [secret]",
		"hun\x1b[01;31m\x1b[Kter\x1b[m\x1b[K22":                    "[secret]",
		"\x1b]8;;https://a/?token=abc\x1b\\link\x1b]8;;\a":         "link",
		"\x1b(B\x1b[?25ltoken\u009b0m=abc\x1b]0;unended\nnext\x1b": "token=[secret]\nnext",
		"building\x1b[2K\x1b[1Gghp_" + fake(36):                    "building[secret]",
	} {
		if got := secret.Mask(text, "hunter22"); got != want {
			t.Errorf("Mask(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestMaskHidesAKnownValueInAnySpelling(t *testing.T) {
	const value = `pä/ss "w<rd"&😀\1`
	quote := func(text string) string {
		quoted, _ := json.Marshal(text)
		return string(quoted[1 : len(quoted)-1])
	}
	for _, spelling := range []string{
		value, quote(value), quote(quote(value)), url.QueryEscape(value), url.PathEscape(value), strings.ToLower(url.QueryEscape(value)),
		`p\u00e4\/ss \"w<rd\"&\ud83d\ude00\\1`,
	} {
		if got := secret.Mask("a "+spelling+" b", value+"\n"); got != "a [secret] b" {
			t.Errorf("%q became %q", spelling, got)
		}
	}
}

func TestMaskHidesPartsOfKnownValues(t *testing.T) {
	known := []secret.Value{"abcdefgh", "efghijkl", "opensesame-opensesame", secret.Value("{\n  " + fake(20) + "\n}"), "secret"}
	for text, want := range map[string]string{
		"abcdefghijkl":          "[secret]",
		"cut at opensesame-op…": "cut at [secret]…",
		"one line: " + fake(20): "one line: [secret]",
		"opensesame, and open…": "opensesame, and open…",
		"a secret, a [secret]":  "a [secret], a [secret]",
	} {
		if got := secret.Mask(text, known...); got != want {
			t.Errorf("Mask(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestMaskingTwiceChangesNothing(t *testing.T) {
	unmark := strings.NewReplacer("«", "", "»", "")
	pieces := slices.Concat(leaks(), ordinary,
		strings.Fields(`hunter22 [secret] " ' \ \" = : [ ] % token`), []string{" ", "\n", "\x1b", "\x1b[0m"})
	rapid.Check(t, func(t *rapid.T) {
		text := unmark.Replace(strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 8).Draw(t, "pieces"), ""))
		once := secret.Mask(text, "hunter22", "secret")
		if twice := secret.Mask(once, "hunter22", "secret"); twice != once || strings.Contains(once, "hunter22") {
			t.Fatalf("%q became %q, and then %q", text, once, twice)
		}
	})
}

// Work that grew with the square of these lengths would outlast the test's time limit.
func TestMaskEndsOnLongRepetitiveText(t *testing.T) {
	size := 256 << 10
	if testing.Short() {
		size = 8 << 10
	}
	for _, unit := range []string{
		"token=/", `token="`, "token:[", "token: |\n ", "password: is ", "--token ", "sk-", "://a:b",
		"-u a", `\`, "%25", "\x1b]", "a", " ", "eyJ",
		pemLine("BEGIN"), "cookie: a", "mysql ", "aaaaaaab…",
		"password:\n ", "password: is\n", "pass: ", "- ", "a:", "a:b@tcp(", "('token', '", "auth=('", "密码：", "token is: ", "a_key ",
	} {
		text := strings.Repeat(unit, size/len(unit)) + "\nhunter22"
		if got := secret.Mask(text, "hunter22", "aaaaaaaaaaaac"); strings.Contains(got, "hunter22") {
			t.Errorf("the secret after many of %q is left", unit)
		}
	}
}

func TestTextIsCutOnlyOnceItIsMasked(t *testing.T) {
	text := " \x1b[31mfailed\x1b[0m\a\nwith hunter22-and-more\n"
	for got, want := range map[string]string{
		secret.Excerpt(text, 18, "hunter22-and-more"):            "failed\ufffd\nwith [sec…",
		secret.ExcerptLine(text, 18, "hunter22-and-more"):        "failed\ufffd with [sec…",
		secret.ExcerptLine(text, 99):                             "failed\ufffd with hunter22-and-more",
		secret.ExcerptLine("password: my horse 9\nno route", 99): "password: [secret] no route",
		secret.ExcerptLine("run --token\nabc", 99):               "run --token [secret]",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func BenchmarkMask(b *testing.B) {
	text := strings.Repeat("2026-10-02T07:12:46Z INFO fetched https://example.net/a?page=2 in 12ms, token count: 512\n", 1000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		secret.Mask(text, "hunter22")
	}
}

func FuzzMask(f *testing.F) {
	for _, text := range slices.Concat(leaks(), ordinary) {
		f.Add(strings.NewReplacer("«", "", "»", "").Replace(text))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if once := secret.Mask(text, "hunter22"); secret.Mask(once, "hunter22") != once || strings.Contains(once, "hunter22") {
			t.Errorf("%q became %q", text, once)
		}
	})
}
