package audit

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/internal/wire/inside"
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
		"tool|--password=«p&ssw0rd!»|--token=«a, b;(c»|-Ddb.password=«a&b»|--user=me:«a&b»", "wget|-c|--password=«a&b»", "env|PGPASSWORD=«a&b»|psql",
		"psql|postgres://me:«pa'ss»@db", `sh|-c|psql "postgres://me:«pa'ss»@db"`, `x|["git+https://a.test:1","me@b.test"]`,
		"sh|-c|cookie:«x»; echo KEY >> file", "bash|-lc|--|TOKEN=«a»; ls", `sh|-c|""cookie:«x»>file ""`, `sh|-c|curl -H Cookie:«a=1\;b=2» a.test`,
		`sh|-c|git -c "http.extraHeader=Cookie: «a=1; b=2»" pull`,
		`sh|-c|curl -u me:'«s3 cr3t!»' a.test`, `sh|-c|curl --user=me:"«a b»" -u "me:«c d»" a.test`, `sh|-c|TOKEN=$'«abc»' run`, "sh|-c|run --token \\\n  «abc» -v",
		`sh|-c|PASSWORD='«it'\''s long»' run`, `sh|-c|PGPASSWORD=«ab,cd» psql --password «pa\&ss»; TOKEN=«a"b c"d»; ls`,
		"sh|-c|echo \"a\nTOKEN=«b»\"; ls", `python3|-c|get(token='«a»',url='b')`,
		`sh|-c|su -c "curl -u me:'«a b»' a.test"`, `ssh|host|curl -u me:'«a b»' a.test; TOKEN=$'«c»' run`, `sh|-c|curl -H X-Api-Key:«ab'cd'» a.test`,
		`sh|-c|wget --header="X-Api-Key:«a b»" a.test`, "curl|--header=X-Api-Key:«abc»",
		// Nothing here is a secret.
		"sh|-c|TOKEN=\"$(\n  curl -u me:$PW a.test\n  other\n)\"", `sh|-c|run "-u me:" "a"`,
		`sh|-c|TOKEN="$(cat "$file")" run -u me:"$PASSWORD"`,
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
				Event: event, Args: []string{text}, Path: text + "/x", Detail: text, Host: text + ".a.test", Request: text,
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
	r := secrets.Clean(Record{Path: "/private/curl", Host: "private.evil.test", Args: []string{"curl", "private", "from-the-caller"}})
	assert.Equal(t, "the record", fmt.Sprint(r.Path, " ", r.Host, r.Args), "/***/curl ***.evil.test[curl *** ***]")
	assert.Equal(t, "the list is bounded", len(secrets.own.seen) <= maxSecrets, true)
}

func TestNothingOfTheWorkloadsHidesWhichProgramRan(t *testing.T) {
	var secrets Secrets
	secrets.LearnProgram(nil, []string{"A_TOKEN=curl", "B_TOKEN=spawn", inside.EnvLine + "=cookie:x; echo KEY"})
	for path, want := range map[string]string{"/tmp/token=/miner": "/tmp/token=/miner", "/tmp/token=abc/miner": "/tmp/token=***/miner", "/curl/curl": "/***/curl"} {
		r := secrets.Clean(Record{Path: path, Args: []string{path}})
		assert.Equal(t, "the path", r.Path, want)
		assert.Equal(t, "the first argument", r.Args[0], want)
	}
	for command, want := range map[string]string{
		inside.Init + "|spawn|curl|curl": inside.Init + "|spawn|curl|***", "TOKEN=ab/cd|ls": "TOKEN=***|ls", "sh|-c|x; echo KEY": "sh|-c|x; echo KEY",
	} {
		assert.Equal(t, command, strings.Join(secrets.Clean(Record{Args: strings.Split(command, "|")}).Args, "|"), want)
	}
}

func TestAJobsVariablesAreLearned(t *testing.T) {
	var secrets Secrets
	secrets.LearnCall([]string{inside.Init, inside.Spawn, "env", "PGPASSWORD=a&bcd", "psql"}, nil)
	assert.Equal(t, "a later text", secrets.Clean(Record{Detail: "a&bcd"}).Detail, Masked)
}

func TestRepeatedFormsAreSearchedOnce(t *testing.T) {
	for _, piece := range []string{"a://", "a://b:c/", "'a://b:c/", "token=${", "key=", "-u=", "cookie:${", "cookie:${'", "token=${,", "key=a'", "-u :'", "key=$'\n"} {
		for _, kind := range []textKind{prose, argument, script} {
			s := scanner{text: strings.Repeat(piece, maxValue/len(piece)), kind: kind}
			if s.secrets(maxValue); s.searched > 8*len(s.text) {
				t.Errorf("%q: %d bytes were searched in a text of %d", piece, s.searched, len(s.text))
			}
		}
	}
}

func BenchmarkLearnRepeatedURLs(b *testing.B) {
	env := slices.Repeat([]string{"A=" + strings.Repeat("a://", 4<<10)}, 12)
	for b.Loop() {
		new(Secrets).LearnProgram(nil, env)
	}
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
	pieces := []string{"TOKEN", "key", "--password", "-u", "Authorization", "X-Api-Key", "Bearer ", "a", "://", ":", "=", "@", "/", " ", `"`, "'", `\`, "$", "[", "-c", "\n", "\xff"}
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
