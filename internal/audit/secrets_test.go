package audit

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
)

func TestWhichNamesLookSecret(t *testing.T) {
	for _, name := range strings.Fields("TOKEN GH_TOKEN KEY OPENAI_API_KEY PGPASSWORD MYSQL_PWD _authToken apiKey X-Api-Key AWS_SECRET_ACCESS_KEY DB_PASS GITHUB_PAT TOKEN2 SECRET_KEY_BASE") {
		assert.Equal(t, name, looksSecret(name), true)
	}
	for _, name := range strings.Fields("PATH PWD OLDPWD HOME MONKEY BYPASS MAX_TOKENS TOKENIZERS_PARALLELISM TOKEN_FILE SSH_AUTH_SOCK GIT_AUTHOR_NAME TRACEPARENT") {
		assert.Equal(t, name, looksSecret(name), false)
	}
}

// Each secret is between « and », and | parts the arguments.
func TestSecretsThatTheirFormGivesAway(t *testing.T) {
	for _, marked := range []string{
		"psql|postgres://me:«p@ss»@db.test:5432/x", "git|clone|https://«ghp_0123456789abcdef»@git.test/a", "x|redis://:«a»@cache", "x|amqp://me:«a/b»@mq.test/",
		"curl|-H|Authorization: Bearer «abc.def»", "curl|-H|proxy-authorization:Basic «YTpi»", "curl|-H|X-Api-Key: «k»", "curl|-H|Cookie: «a=1; b=2»",
		`sh|-c|curl -H "Authorization: token «abc»" https://a.test; ls`, `sh|-c|curl -u me:«pw» a.test --token «t» -s`,
		`python3|-c|get(url, headers={'Authorization': '«Bearer abc»'}, api_key = "«sk»")`, `sh|-c|curl -d "{\"password\": \"«a b»\"}"`,
		"curl|--user|me:«pw»|https://a.test/?page=2&access_token=«abc»&q=1", "tool|--password=«pw»|--api-key|«k»|--token-file|/run/t",
		`sh|-c|export TOKEN=«abc»; PASSWORD='«a b»' run`, "git|-c|http.extraHeader=Authorization: Basic «YTpi»",
		// Nothing here is a secret.
		`sh|-c|TOKEN=$(cat /run/t); curl -H "Authorization: Bearer $TOKEN" https://a.test:8443/@me`, "ssh|ssh://git@git.test/a", "sort|--key=2|--key|3",
		"python3|-c|sorted(a, key=len); token == 1; token = next(b)", "run|-u|1000:1000|auth-service:80|token: not found", "psql|--no-password|db", "sort|-u|file",
	} {
		var want []string
		for arg := range strings.SplitSeq(marked, "|") {
			for strings.Contains(arg, "«") {
				arg = arg[:strings.Index(arg, "«")] + Masked + arg[strings.Index(arg, "»")+len("»"):]
			}
			want = append(want, arg)
		}
		args := strings.Split(strings.NewReplacer("«", "", "»", "").Replace(marked), "|")
		once := new(Secrets).Clean(Record{Args: args})
		if twice := new(Secrets).Clean(once); !slices.Equal(once.Args, want) || !slices.Equal(twice.Args, want) {
			t.Errorf("got %q and then %q, want %q", once.Args, twice.Args, want)
		}
	}
}

func TestNoCutLeavesAPartOfASecret(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringMatching(`[Q-Z]{4,300}`).Draw(t, "value")
		bound := rapid.SampledFrom([]int{0, maxField, maxProgramArgs, maxCommandArgs, maxList}).Draw(t, "bound")
		text := strings.Repeat(" ", max(bound-rapid.IntRange(0, 320).Draw(t, "lead"), 0))
		var secrets Secrets
		switch rapid.IntRange(0, 2).Draw(t, "form") {
		case 0:
			secrets.LearnCall(nil, []string{"API_TOKEN=" + value})
			text += value
		case 1:
			secrets.LearnCall([]string{"/usr/bin/env", "PASSWORD=" + value, "sh"}, nil)
			text += value + value + "."
		default:
			text += "https://me:" + value + "@a.test"
		}
		for _, event := range []Event{Exec, Program} {
			line, _ := json.Marshal(secrets.Clean(Record{
				Event: event, Args: []string{text}, Path: text, Detail: text, Host: text, Request: text,
				Reasons: []wire.Denial{{Cause: text, Hint: text}}, Changes: []wire.Change{{Detail: text}},
			}))
			if _, fields, _ := strings.Cut(string(line), `"event"`); strings.ContainsAny(fields, "QRSTUVWXYZ") {
				t.Fatalf("got %s", strings.ReplaceAll(fields, " ", ""))
			}
		}
	})
}

func TestSecretsAreMaskedAsTheyArePassedOn(t *testing.T) {
	var secrets Secrets
	secrets.LearnCall([]string{"sh", "-c", "MY_TOKEN=unexported; run $MY_TOKEN"},
		[]string{"KEY=Ab/c+d\"e\n", "DATABASE_URL=postgres://me:p%40ss@db/x", "SECRET=UpperCase", "USE_AUTH=true", "HOME=/home/me"})
	padding := strings.Repeat(".", 300)
	for text, want := range map[string]string{
		`Ab/c+d"e`: Masked, `Ab%2Fc%2Bd%22e`: Masked, `Ab/c+d\"e`: Masked, "p@ss": Masked, "uppercase": Masked, "unexported": Masked,
		padding + "UpperC": padding + Masked, "true /home/me": "true /home/me",
	} {
		assert.Equal(t, text, secrets.Clean(Record{Detail: text}).Detail, want)
	}
}

func TestAWorkloadHidesNoFileOrDomainBehindItsVariables(t *testing.T) {
	var secrets Secrets
	secrets.LearnCall(nil, []string{"TOKEN=from-the-caller"})
	for i := range 3 * maxSecrets {
		secrets.LearnProgram(nil, []string{fmt.Sprint("TOKEN=flood-", i)})
	}
	secrets.LearnProgram(nil, []string{"A_TOKEN=curl", "B_TOKEN=evil.test", "C_TOKEN=private"})
	r := secrets.Clean(Record{Path: "/private/curl", Host: "private.evil.test", Args: []string{"private", "from-the-caller"}})
	assert.Equal(t, "the record", fmt.Sprint(r.Path, " ", r.Host, r.Args), "/***/curl ***.evil.test[*** ***]")
	assert.Equal(t, "the list is bounded", len(secrets.own.seen) <= maxSecrets, true)
}

func FuzzClean(f *testing.F) {
	f.Add("Authorization: Bearer a", `--token "b\`)
	f.Add("a://b:c/d@e", "TOKEN=\\'")
	f.Fuzz(func(t *testing.T, first, second string) {
		var secrets Secrets
		secrets.LearnProgram([]string{first, second}, []string{first, second})
		r := secrets.Clean(Record{Event: Program, Path: first, Host: second, Args: []string{first, second}})
		if len(r.Path) > maxField || len(strings.Join(r.Args, "")) > maxProgramArgs {
			t.Errorf("got %+v", r)
		}
	})
}

// A fault in the scanner would let a workload crash its shim.
func TestAnyMixOfFormsIsMaskedWithinBounds(t *testing.T) {
	pieces := []string{"TOKEN", "key", "--password", "-u", "Authorization", "X-Api-Key", "Bearer ", "a", "://", ":", "=", "@", "/", " ", `"`, "'", `\`, "$", "[", "\n", "\xff"}
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 8), func(some []string) string { return strings.Join(some, "") })
	rapid.Check(t, func(t *rapid.T) {
		args := rapid.SliceOfN(text, 100, 100).Draw(t, "args")
		var secrets Secrets
		secrets.LearnProgram(args, args)
		if r := secrets.Clean(Record{Args: args, Path: args[0], Host: args[1]}); len(r.Args) != len(args) {
			t.Fatalf("got %q", r.Args)
		}
	})
}
