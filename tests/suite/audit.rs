use crate::support::*;

const JS: &str = "const event = JSON.parse(fs.readFileSync(0, 'utf8'));\nif (event.tool_name === 'Bash') process.exit(2);\n";
pub const SH: &str =
    "input=$(cat)\n[ \"$(echo \"$input\" | jq -r .tool_input.file_path)\" != .env ] || exit 2\n";
const PY: &str = "import json, sys\nif json.load(sys.stdin)['tool_name'] == 'Bash':\n    sys.exit(2)\n";
const LEDGER: &str = ".claude/orphan-gate-ignore.json";

/// Writes each file into the user's hooks folder, with a hook's code after the text that is given.
fn hooks(w: &World, files: &[(&str, &str)]) {
    for (name, head) in files {
        let body = if name.ends_with(".sh") {
            SH
        } else if name.ends_with(".py") {
            PY
        } else {
            JS
        };
        w.write(&format!(".claude/hooks/{name}"), format!("{head}\n{body}"));
    }
}

fn others(w: &World, files: &[(&str, &str)]) {
    files.iter().for_each(|(name, text)| w.write(&format!(".claude/hooks/{name}"), text));
}

pub fn settings(commands: &[&str]) -> String {
    let hooks: Vec<Value> =
        commands.iter().map(|command| json!({"type": "command", "command": command})).collect();
    format!("{:#}\n", json!({"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": hooks}]}}))
}

/// `kind name` for each finding, sorted. An unwired file is given by its name alone.
pub fn findings(w: &World) -> Vec<String> {
    let ran = w.run(&["audit", "--json"]);
    let line = |finding: &Value| {
        let name = finding["path"].as_str().unwrap().rsplit('/').next().unwrap();
        format!("{} {name}", finding["kind"].as_str().unwrap()).trim_start_matches("unwired ").to_owned()
    };
    let mut found: Vec<String> = ran.json()["findings"].as_array().unwrap().iter().map(line).collect();
    assert_eq!(ran.code, i32::from(!found.is_empty()), "{ran:?}");
    found.sort();
    found
}

#[test]
fn a_hook_is_known_by_its_shape_whatever_its_name() {
    let w = World::new();
    hooks(
        &w,
        &[
            ("1.sh", ""),
            ("2.ts", ""),
            ("3.py", ""),
            ("test-gate.sh", ""),
            ("latest.mjs", "// --apply, install"),
        ],
    );
    others(
        &w,
        &[
            ("4", "#!/usr/bin/env bash\ncat <<E\n{\"hookSpecificOutput\": {}}\nE\n"),
            ("5.js", "console.log(JSON.stringify({decision: 'block', reason: 'no'}))"),
            ("6.py", "from util import event\nprint(event()['tool_input'])"),
            ("7.sh", "input=$(</dev/stdin)\necho \"$input\" | grep -q 'rm -rf' && exit 2"),
            (
                "8.js",
                "if (JSON.parse(await Bun.stdin.text()).tool_input.file_path.endsWith('settings.json')) writeFileSync(log, 'x')",
            ),
            ("9.py", "if json.loads(input())['tool_name'] in ['--apply', 'vitest']: exit(2)"),
            ("types.ts", "export interface Out { hookSpecificOutput: string }"),
            ("ask.sh", "read -rp 'Which? ' tool_name; jq -rn '{tool_name: 1}'"),
            ("status.sh", "jq -r '.model.display_name + .transcript_path'"),
            ("llm.js", "const systemMessage = 'hi'; child.stdin.write(tool_name)"),
            (
                "install.sh",
                "F=~/.claude/settings.json; cat >x <<E\n{\"hookSpecificOutput\": 1}\nE\nmv t \"$F\"",
            ),
            ("util.py", "import sys\ndef event():\n    print(sys.stdin.read())"),
            ("filter.py", "import json, sys\nprint(json.dumps(json.load(sys.stdin), indent=2))"),
            ("filter.sh", "[ $# = 0 ] || exit 2\nwhile read -r line; do echo \"$line\"; done"),
            ("report.sh", "jq -r .tool_name ~/events.jsonl | sort | uniq -c"),
            (
                "checker.js",
                "// prints no hookSpecificOutput\nif (argv.includes('--json')) console.log('{}'); process.exit(2)",
            ),
            (
                "scanner.js",
                "for (const f of files) if (read(f).includes('hookSpecificOutput')) console.log(f)",
            ),
            ("notes.md", JS),
            ("old.sh.bak", SH),
            (
                "setup.sh",
                "cat >/dev/null; jq '.hooks.x = \"tool_name\"' $SETTINGS >t && mv t ~/.claude/settings.json",
            ),
            ("test-1.sh", "echo '{\"tool_name\": 1}' | ./1.sh | grep permissionDecision"),
        ],
    );
    hooks(
        &w,
        &[
            ("a.test.js", ""),
            ("test_b.py", ""),
            ("tests/c.sh", ""),
            ("node_modules/d.js", ""),
            ("e.mjs", "export async function install() {}"),
            ("f.cjs", "module.exports = {\n  install,\n};"),
            ("g.py", "parser.add_argument('--apply')"),
            ("h.sh", "case $1 in --apply) go ;; esac"),
            ("i.js", "fs.writeFileSync(join(home, 'settings.json'), text)"),
        ],
    );
    assert_eq!(
        findings(&w),
        ["1.sh", "2.ts", "3.py", "4", "5.js", "6.py", "7.sh", "8.js", "9.py", "latest.mjs", "test-gate.sh"]
    );
}

#[test]
fn every_kind_of_registration_counts_and_only_for_the_whole_name() {
    let w = World::new();
    let wired =
        "tilde var env rel link local plugin skill agent codex gemini status exec inner 秘書".split(' ');
    for name in wired.chain(["gate", "allowed", "off", "prose"]) {
        hooks(&w, &[(&format!("{name}.js"), "")]);
    }
    hooks(&w, &[("push-gate.js", ""), ("with space.js", "")]);
    w.write("project/.claude/hooks/tilde.js", JS);
    w.write("project/.claude/scripts/own.py", PY);
    w.write("tools/dispatch.sh", "node ~/.claude/hooks/inner.js");
    w.sh("ln -s ~/.claude/hooks/link.js ~/alias.js").ok();
    let mut user: Value = serde_json::from_str(&settings(&[
        "node ~/.claude/hooks/tilde.js; node ~/.claude/hooks/push-gate.js && node ~/.claude/hooks/秘書.js",
        "X=1 node \"${HOME}/.claude/hooks/with space.js\" | node $UNSET_HERE/var.js",
        "node \"$GATES\"/env.js",
        "cd ~/.claude && node hooks/rel.js",
        "node ~/alias.js",
        "sh ~/tools/dispatch.sh",
        "uv run \"$CLAUDE_PROJECT_DIR/.claude/scripts/own.py\"",
    ]))
    .unwrap();
    user["env"] = json!({"GATES": w.path(".claude/hooks")});
    user["permissions"] = json!({"allow": ["Bash(node ~/.claude/hooks/allowed.js)"]});
    user["statusLine"] = json!({"type": "command", "command": "node ~/.claude/hooks/status.js"});
    user["enabledPlugins"] = json!({"on@m": true, "off@m": false});
    user["hooks"]["Stop"] = json!([{"hooks": [{"type": "command", "command": "node", "args": [w.path(".claude/hooks/exec.js")]}]}]);
    w.write(".claude/settings.json", user.to_string());
    let run = |name: &str| format!("node ~/.claude/hooks/{name}.js");
    w.write("project/.claude/settings.local.json", settings(&[&run("local")]));

    let installed = json!({"plugins": {"on@m": [{"installPath": w.path("on")}], "off@m": [{"installPath": w.path("off")}]}});
    w.write(".claude/plugins/installed_plugins.json", installed.to_string());
    w.write("on/hooks/hooks.json", settings(&["node ${CLAUDE_PLUGIN_ROOT}/../.claude/hooks/plugin.js"]));
    w.write("off/hooks/hooks.json", settings(&[&run("off")]));
    w.write(
        ".claude/skills/s/SKILL.md",
        format!("---\nhooks:\n  Stop:\n    - command: \"{}\"\n---\n{}", run("skill"), run("prose")),
    );
    w.write(
        "project/.claude/agents/a.md",
        format!("---\nhooks:\n  Stop:\n  - command: |\n      {}\n---\n", run("agent")),
    );
    w.write(
        ".codex/config.toml",
        format!("notify = ['node', '{}']", w.path(".claude/hooks/codex.js").display()),
    );
    w.write("project/.gemini/settings.json", format!("// mine\n{}", settings(&[&run("gemini")])));
    assert_eq!(findings(&w), ["allowed.js", "gate.js", "off.js", "prose.js", "tilde.js"]);
    assert!(w.run(&["audit"]).stdout.contains("project/.claude/hooks/tilde.js"));
}

#[test]
fn use_by_another_source_counts_unless_that_is_a_test_a_mere_mention_or_itself_reported() {
    let w = World::new();
    hooks(
        &w,
        &[
            (
                "main.ts",
                "import './lib/a.js'; require('./b'); spawnSync('bash', [join(__dirname, 'c.sh')]);\n// import './comment.js'\nconsole.error('comment.js')",
            ),
            (
                "c.sh",
                ". \"$(dirname \"$0\")/d.sh\"\nfor f in \"$DIR\"/each/*.sh; do $f; done\nout=\"$(python3 $DIR/e.py)\"\necho run echoed.sh",
            ),
            ("e.py", "from pkg import (\n  f,\n)\n\"\"\"import docs\"\"\""),
            ("lost.js", "import './behind.js'"),
            ("ping.js", "import './pong.js'"),
            ("pong.js", "import './ping.js'"),
        ],
    );
    for name in [
        "lib/a.ts",
        "b.js",
        "d.sh",
        "each/1.sh",
        "pkg/f.py",
        "comment.js",
        "echoed.sh",
        "docs.py",
        "behind.js",
        "tested.js",
        "planned.js",
        "listed.js",
    ] {
        hooks(&w, &[(name, "")]);
    }
    others(
        &w,
        &[
            ("tested.test.js", "import './tested.js'"),
            (
                "install.js",
                "const fs = require('fs'); const hook = 'planned.js'; if (argv.includes('--apply')) wire(hook)",
            ),
            ("required.js", "export const required = ['listed.js']"),
        ],
    );
    w.write(".claude/settings.json", settings(&["npx tsx ~/.claude/hooks/main.ts"]));
    let lost = [
        "behind.js",
        "comment.js",
        "docs.py",
        "echoed.sh",
        "listed.js",
        "lost.js",
        "ping.js",
        "planned.js",
        "pong.js",
        "tested.js",
    ];
    assert_eq!(findings(&w), lost);
}

#[test]
fn a_dispatcher_covers_what_it_loads_and_an_ordinary_script_covers_nothing() {
    let w = World::new();
    let covers = |name: &str, text: &str, handler: &str| {
        let _ = std::fs::remove_dir_all(w.path(".claude/hooks"));
        others(
            &w,
            &[
                (name, text),
                ("list.json", r#"["listed.js"]"#),
                ("package.json", r#"{"scripts": {"g": "node npm.js"}}"#),
            ],
        );
        hooks(&w, &[(handler, "")]);
        w.write(
            ".claude/settings.json",
            settings(&[&format!("sh ~/.claude/hooks/{name}"), "npm --prefix ~/.claude/hooks run g"]),
        );
        findings(&w).is_empty()
    };
    for (name, text, handler) in [
        ("a.sh", r#"D="$(dirname "$0")/on"; for f in "$D"/*.sh; do "$f"; done"#, "on/g.sh"),
        ("a.sh", r#"for f in "$DIR/$1.d"/*; do bash "$f"; done"#, "pre.d/g.sh"),
        ("a.js", "require(`./on/${name}`)", "on/g.js"),
        ("a.js", "require(path.join(__dirname, 'g'))", "g.js"),
        ("a.js", "require(path.join(__dirname, 'on', name + '.js'))", "on/g.js"),
        ("a.js", "for (const f of readdirSync(__dirname)) await import(f)", "g.js"),
        ("a.js", "for (const f of read('list.json')) await import(f)", "listed.js"),
        ("a.py", "importlib.import_module(f'on.{name}')", "on/g.py"),
        ("a.js", "new Deno.Command('deno', {args: ['run', 'g.js']})", "g.js"),
        ("a.sh", r#"ALL=("one:f.sh" "two:g.sh"); for c in "${ALL[@]}"; do . "$D/${c#*:}"; done"#, "g.sh"),
        ("a.sh", r#"python -c "import runpy; runpy.run_path(root/'.claude/hooks/g.py')""#, "g.py"),
        ("a.sh", "", "npm.js"),
        ("a.js", "", "src/a.ts"),
    ] {
        assert!(covers(name, text, handler), "{text}");
    }
    for (name, text, handler) in [
        (
            "a.sh",
            "case $f in *.py) ruff $f ;; esac; [[ $f == *.js || $f == *.py ]]; find . -name '*.py' | wc",
            "g.py",
        ),
        ("a.sh", "for f in ~/.claude/hooks/*.sh; do chmod +x \"$f\"; done", "g.sh"),
        ("a.py", "import subprocess\nglobal_x = glob.glob('src/*.c')", "g.py"),
        ("a.js", "require('fs'); /git config --global/.exec(c)", "g.js"),
    ] {
        assert!(!covers(name, text, handler), "{text}");
    }
}

#[test]
fn a_registered_hook_that_cannot_run_is_named() {
    let w = World::new();
    hooks(&w, &[("plain.sh", "#!/bin/sh"), ("crlf.sh", "#!/bin/sh\r"), ("fine.sh", "#!/bin/sh\r")]);
    w.sh("chmod +x ~/.claude/hooks/crlf.sh").ok();
    let commands = [
        "~/.claude/hooks/plain.sh",
        "~/.claude/hooks/crlf.sh",
        "bash ~/.claude/hooks/fine.sh",
        "python3 -u .claude/gone.py 2>&1",
        "[ -x ~/optional.sh ] && ~/optional.sh",
        "$(git rev-parse --show-toplevel)/x.sh",
        "prettier --write a.js >>/no/log",
        "node -e 'a.js'",
    ];
    w.write(".claude/settings.json", settings(&commands));
    assert_eq!(findings(&w), ["missing gone.py", "not_runnable crlf.sh", "not_runnable plain.sh"]);
    w.run(&["audit", "ignore", "plain.sh", "--reason", "it is mounted without modes"]).ok();
    w.write(LEDGER, w.read(LEDGER).replace("{\n  \"", "{\"crlf.sh\": \"it was unwired\", \""));
    assert_eq!(findings(&w), ["missing gone.py", "not_runnable crlf.sh"]);
    w.write("a b/x.sh", "");
    for (command, saying) in [
        ("D='~/a b'; sh $D/x.sh", "splits it"),
        ("sh \"~/a b/x.sh\"", "its quotes"),
        ("bash -c 'uv run --with a gone.py'", "no such file"),
    ] {
        w.write(".claude/settings.json", settings(&[command]));
        w.run(&["audit"]).fails(saying);
    }
    std::fs::remove_dir_all(w.path(".claude/hooks")).unwrap();
    let sound = json!([{"type": "command", "command": "true"}]);
    w.script("bin/claude", "echo '2.1.90 (Claude Code)'");
    for (hooks, kind, saying) in [
        (
            json!({"PreToolUse": [{"matcher": "Bash(git:*)", "hooks": sound}]}),
            "bad_matcher",
            "permission rule",
        ),
        (json!({"PreToolUse": [{"matcher": {"tool": "Bash"}, "hooks": sound}]}), "malformed", "not a string"),
        (json!({"Stop": sound}), "malformed", "hooks.Stop[0] has no \"hooks\" list"),
        (json!({"Stop": [{"hooks": [{"command": "true"}]}]}), "malformed", "no \"type\""),
        (json!({"preToolUse": []}), "unknown_event", "write PreToolUse"),
        (json!({"Interrupt": []}), "unknown_event", "ignores this whole file"),
    ] {
        w.write(".claude/settings.json", json!({"hooks": hooks}).to_string());
        assert_eq!(findings(&w), [format!("{kind} settings.json")]);
        w.run(&["audit"]).fails(saying);
    }
    w.write("project/.claude/settings.json", r#"{"Stop": []}"#);
    w.run(&["audit"]).fails("Stop stands outside");
    w.write("project/.claude/settings.json", "");
    w.script("bin/claude", "echo '2.1.358 (Claude Code)'");
    w.run(&["install"]).ok();
    assert_eq!(findings(&w), [""; 0]);
}

#[test]
fn the_ledger_silences_only_with_a_reason_and_says_what_no_longer_applies() {
    let w = World::new();
    hooks(&w, &[("a.js", "import './behind.js'"), ("behind.js", ""), ("b.js", ""), ("c d.js", "")]);
    w.write(
        LEDGER,
        "\u{feff}{\r\n\t\"a.js\": \"by hand\",\r\n\t\"b.js\": \" \",\r\n\t\"gone.js\": \"old\"\r\n}",
    );
    assert_eq!(findings(&w), ["b.js", "c d.js"]);
    w.run(&["audit", "ignore", "c d.js", "--reason", " "]).fails("reason is empty");
    w.run(&["audit", "ignore", "nowhere.js", "--reason", "x"]).fails("no file");
    w.run(&["audit", "ignore", "c d.js", "--reason", "まだ"]).ok();
    assert!(w.read(LEDGER).starts_with("{\r\n\t\"a.js\": \"by hand\",\r\n"));
    let ledger: Value = serde_json::from_str(&w.read(LEDGER)).unwrap();
    let entry = &ledger[w.path(".claude/hooks/c d.js").to_str().unwrap()];
    assert!(entry["reason"] == "まだ" && entry["by"].is_string() && entry["at"].is_string(), "{ledger}");
    assert_eq!(findings(&w), ["b.js"]);
    w.run(&["audit", "--all"]).fails("まだ").fails("has no reason").fails("old\n  but it no longer applies");
    w.write(LEDGER, "{\"a.js\": ");
    w.run(&["audit", "ignore", "b.js", "--reason", "x"]).fails("line 1");
    assert_eq!(w.read(LEDGER), "{\"a.js\": ");
}

#[test]
fn files_give_the_same_result_however_they_were_saved_and_odd_ones_are_passed_over() {
    let w = World::new();
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let ways: [fn(&str) -> Vec<u8>; 4] = [
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| text.trim_end().into(),
        utf16,
    ];
    w.write("my 門/binary.js", [JS.as_bytes(), b"\0"].concat());
    w.write("my 門/huge.js", JS.repeat(20_000));
    w.sh("cd ~/my*; mkfifo pipe.sh; ln -s . loop; ln -s / root; ln -s self.sh self.sh").ok();
    for save in ways {
        ["wired.sh", "excused.sh", "lost.sh"]
            .iter()
            .for_each(|name| w.write(&format!("my 門/{name}"), save(SH)));
        w.write(".config/supervise/config.toml", save("[audit]\nfolders = [\"~/my 門\"]\n"));
        w.write(".claude/settings.json", save(&settings(&["sh ~/'my 門/wired.sh'"])));
        w.write(LEDGER, save("{\n\"~/my 門/excused.sh\": \"理由\"\n}\n"));
        assert_eq!(findings(&w), ["lost.sh"]);
    }
    w.run(&["audit", "."]).ok();
    w.run(&["audit", "nowhere"]).fails("is not a folder");
    assert_eq!(
        w.run(&["audit", "--selftest"]).ok().lines().filter(|line| line.starts_with("ok ")).count(),
        6
    );
}

#[test]
fn a_real_start_shows_the_person_the_findings_and_tells_the_model_only_to_ask() {
    let w = World::new();
    let lead = w.claude("quiet");
    let start = |agent: &Fake, source: &str| agent.hook_output("SessionStart", json!({"source": source}));
    assert_eq!(start(&lead, "startup"), "");
    hooks(&w, &[("lost.js", "")]);
    let said: Value = serde_json::from_str(&start(&w.claude("quiet"), "resume")).unwrap();
    let (person, model) =
        (said["systemMessage"].to_string(), said["hookSpecificOutput"]["additionalContext"].to_string());
    assert!(
        person.contains("lost.js") && person.contains("Wire it") && person.contains("audit ignore"),
        "{person}"
    );
    assert!(model.contains("Ask the user") && !model.contains("lost.js"), "{model}");
    for source in ["clear", "compact", "resume"] {
        assert_eq!(start(&lead, source), "");
    }
    for kind in [Mate::Current, Mate::Legacy] {
        assert_eq!(start(&lead.mate(kind, "alpha", "quiet"), "startup"), "");
    }
    w.write("project/.claude/settings.json", "{\"hooks\": ");
    assert_eq!(start(&lead, "startup"), "");
    w.run(&["audit"]).fails("settings.json is not valid JSON");
}

#[test]
fn a_hook_is_known_by_its_place_name_and_header_where_its_code_does_not_tell() {
    let w = World::new();
    others(
        &w,
        &[
            ("session-start.sh", "git log --oneline -3"),
            ("context.py", "\"\"\"UserPromptSubmit hook: adds the date.\"\"\"\nprint(today())"),
            ("check.sh", "cargo check --json || exit 2"),
            ("notify.sh", "M=$(jq -r .message); echo \"$M\""),
            ("parsed.sh", ". \"$(dirname \"$0\")/fields.sh\"\nIN=$(cat); field \"$IN\" command"),
            ("wrapper.sh", "cd \"$(dirname \"$0\")\"; cat | python3 inner.py"),
            ("inner.py", PY),
            ("edit-test-lock.sh", "jq -e .tool_input.file_path && echo 'as expected' && exit 2"),
            ("fields.sh", "field() { cat | jq -r \".tool_input.$2\"; }"),
            ("archive/old.sh", SH),
            ("recipes/optional.sh", SH),
            ("lib/event.py", PY),
            ("pre-commit.sh", "# A git hook.\nmake lint || exit 2"),
            (
                "verdict.py",
                "\"\"\"Gate.\n\nUsage: verdict.py FILE\n\"\"\"\nif not ok(sys.argv[1]): sys.exit(2)",
            ),
            (
                "verify.js",
                "const fs = require('fs');\n['inner.py', 'edit-test-lock.sh'].forEach(fs.statSync)",
            ),
            ("replay.sh", "# Shows what the log\n# holds\n# of each\n# PreToolUse.\ngrep \"$1\" ~/log"),
            ("chat.js", "usage(); for await (const line of process.stdin) ask(options.session_id, line)"),
            ("rotate.sh", "# Rotates the logs.\n[ $# = 1 ] || exit 2; gzip \"$1\""),
        ],
    );
    w.write(".claude/scripts/session-start-report.sh", "# Counts the log\n# of the Stop hook.\nwc -l ~/log");
    w.write(".claude/scripts/messages.sh", "jq -r .message");
    let hooks = [
        "check.sh",
        "context.py",
        "edit-test-lock.sh",
        "inner.py",
        "notify.sh",
        "parsed.sh",
        "session-start.sh",
        "wrapper.sh",
    ];
    assert_eq!(findings(&w), hooks);
}

#[test]
fn a_folder_is_used_only_if_the_path_is_anchored_there() {
    let w = World::new();
    for (name, text) in [
        ("on.sh", "for d in docs notes; do n=$(find \"$d\" -name '*.md' | wc -l); done"),
        ("on.sh", "for f in \"$(dirname \"$0\")\"/*.sh; do bash -n \"$f\"; head \"$f\"; done"),
        ("on.sh", "sh \"$(git rev-parse --show-toplevel)/.codex/hooks/gate.sh\""),
        ("on.sh", "jq length \"$(dirname \"$0\")/list.json\""),
        (
            "on.py",
            "import subprocess\nlog = Path(__file__).parent / 'a.log'\nrun([sys.executable, f]); folder.rglob(p)",
        ),
        ("on.js", "require(join(__dirname, 'x')); readdirSync(folder).join('/')"),
    ] {
        others(&w, &[(name, text), ("gate.sh", SH), ("list.json", r#"["gate.sh"]"#)]);
        w.write(".claude/settings.json", settings(&[&format!("sh ~/.claude/hooks/{name}")]));
        assert_eq!(findings(&w), ["gate.sh"], "{text}");
    }
}

#[test]
fn another_build_or_wrapper_of_a_wired_hook_is_that_hook() {
    let w = World::new();
    let forms =
        ["dist/x.mjs", "dist/x.js", "src/x.ts", "x.sh", "other/x.py", "y.sh", "src/y.ts", "dist/y.js"];
    hooks(&w, &forms.map(|name| (name, "")));
    w.write(".claude/settings.json", settings(&["node ~/.claude/hooks/dist/x.mjs"]));
    assert_eq!(findings(&w), ["x.py", "y.js", "y.sh"]);

    others(
        &w,
        &[("verdict.mjs", "export function f(r) {\n  return {decision: r ? 'block' : 'approve'};\n}")],
    );
    hooks(&w, &[("a-test-harness.js", "")]);
    others(
        &w,
        &[
            ("schema.py", "def f():\n    return {'decision': 'block'}"),
            ("short.sh", "exec node \"$(dirname \"$0\")/dist/x.mjs\""),
            ("list.sh", "# A hook audit: run manually\nls"),
        ],
    );
    assert_eq!(findings(&w), ["x.py", "y.js", "y.sh"]);

    let joins = "import subprocess\nsubprocess.run(os.path.join(root, 'checks', f'check-{name}.sh'))";
    hooks(&w, &[("pre_tool.py", joins), ("checks/check-a.sh", ""), ("src/z.ts", "")]);
    w.write(".claude/settings.json", settings(&["acme-hook-pre-tool", "node ~/.claude/hooks/dist/z.js"]));
    let found = findings(&w).join(" ");
    assert!(
        found.contains("missing z.js")
            && !["z.ts", "pre_tool", "check-a"].iter().any(|name| found.contains(name)),
        "{found}"
    );
}

#[test]
fn a_copy_of_a_wired_hook_is_that_hook_unless_another_client_runs_it() {
    let w = World::new();
    for folder in [".claude/hooks", ".harness/hooks"] {
        w.write(&format!("project/{folder}/moved.sh"), SH);
    }
    for folder in [".claude/hooks", ".github/hooks"] {
        w.write(&format!("project/{folder}/gate.sh"), SH);
    }
    w.write("project/.claude/settings.json", settings(&["sh .harness/hooks/moved.sh"]));
    w.write("project/.github/hooks/all.json", settings(&["sh .github/hooks/gate.sh"]));
    w.write("project/.github/hooks/README.md", "Check it with `bash .claude/hooks/gate.sh`.");
    assert_eq!(findings(&w), ["gate.sh"]);
}

#[test]
fn a_script_that_expects_its_event_in_a_variable_is_a_hook_and_a_module_or_a_tool_is_none() {
    let w = World::new();
    let tool = "\"\"\"Forgets.\n\nUsage: forget.py ID\n\"\"\"\nif sys.stdin.readline(): drop(sys.argv[1], row[\"session_id\"])";
    others(
        &w,
        &[
            ("format.sh", "prettier --write \"${CLAUDE_TOOL_FILE_PATH:-$1}\""),
            ("index.js", "// Each PostToolUse hook.\nconst a = require('a');\nmodule.exports = { a };"),
            ("forget.py", tool),
            ("sync.sh", "# Runs at PostToolUse.\ncheck \"$1\""),
            ("stamp.py", "\"\"\"Stamps (not a hook).\"\"\"\nstamp()"),
            ("session-start.sh", "# Or run it manually.\ngit log"),
        ],
    );
    assert_eq!(findings(&w), ["format.sh", "session-start.sh", "sync.sh"]);
}
