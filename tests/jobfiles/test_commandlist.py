import pytest


def test_a_list_is_one_sweep_named_after_its_file(submit):
    plan = submit("# first\necho a  \n\n  echo b # why\nX=1 ls", "night.txt", max_workers=2)
    assert plan.commands == ["echo a", "echo b # why", "X=1 ls"]
    assert [(sweep["name"], sweep["max_parallel"]) for sweep in plan.sweeps] == [("night", 2)]
    assert plan.notices == []


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        ("echo a \\  \n    b \\\n  c\necho d", ["echo a b c", "echo d"]),
        ("echo a\\\nb\\\n  c", ["echo ab c"]),
        ("echo a \\\n  # b \\\n  c", ["echo a c"]),
        ("echo a \\\n\necho b \\", ["echo a", "echo b"]),
        ("echo a\\\\\necho b # \\\necho c", ["echo a\\\\", "echo b # \\", "echo c"]),
        ("echo a &&\n  echo b |\n  cat", ["echo a && echo b | cat"]),
    ],
)
def test_continued_lines(submit, text, commands):
    assert submit(text, "list").commands == commands


@pytest.mark.parametrize(
    "prose",
    ["Baseline runs", "Jobs:", "Method: ours", "-----", "1. Ablations", "```bash", "> a quote",
     "[big models]", "CIFAR-10/100 experiments", "run these next", "(Optional) more seeds",
     "实验一", "| a | b |", "test Bob's model"],
)  # fmt: skip
def test_prose_is_skipped_with_its_line_number(submit, prose):
    plan = submit(f"echo a\n{prose}\necho b\n", "list")
    assert plan.commands == ["echo a", "echo b"]
    assert [notice[:15] for notice in plan.notices] == ["list:2: skipped"]


@pytest.mark.parametrize(
    "line", ["torchrun --standalone t.py", "accelerate launch", "Rscrpt f.R", "./later.sh"]
)
def test_an_unknown_command_is_queued_with_a_notice(submit, line):
    plan = submit(line, "list")
    assert plan.commands == [line]
    assert plan.notices == [f"list:1: queued, although {line.split()[0]!r} was not found"]


@pytest.mark.parametrize(
    "line",
    ["(cd /; ls)", "$PYTHON t.py", "for s in 1 2; do ls; done", 'A="b c" ls', "[ -d x ] || ls", "{ ls; }"],
)
def test_shell_syntax_is_a_command(submit, line):
    plan = submit(line, "list")
    assert (plan.commands, plan.notices) == ([line], [])


def test_lines_that_will_not_do_what_they_seem_to(submit):
    first, second = submit("cd runs\nCUDA_VISIBLE_DEVICES=0 ls", "list").notices
    assert first.startswith("list:1: each line has a shell of its own")
    assert second.startswith("list:2: setting CUDA_VISIBLE_DEVICES")


def test_many_notices_are_summed_up(submit):
    notices = submit("A heading\nls\n" * 50, "list").notices
    assert notices[10:] == ["list: in all, 50 lines were skipped as prose"]


def test_a_block_of_several_lines_is_refused(refusal):
    assert refusal("for s in 1 2; do\n  echo $s\ndone\n", "list").startswith("list:3: this ends a block")


def test_a_matrix_multiplies_the_lines(submit):
    plan = submit("echo {s}\nls {s}", "list", matrix="s=1,2")
    assert plan.commands == ["echo 1", "echo 2", "ls 1", "ls 2"]
    assert len(plan.sweeps) == 1


@pytest.mark.parametrize(
    "text",
    ["jobs:\n  - command: 'ls\n    ls\n", "JOBS:\n\t- ls\nls", "jobs\n  - ls\nls", "jbos:\n  - ls\nls",
     '{"jobs": [\nls', "- name: a\n command: x\nls", "Method: grid\nParameters:\n  a: [\nls", "---\nls",
     "base: &b {gpus: 1}jobs:\n- {<<: *b}\nls"],
)  # fmt: skip
def test_broken_yaml_is_never_a_command_list(refusal, text):
    assert refusal(text, "list.txt").startswith("list.txt:")


def test_under_a_yaml_name_only_plain_commands_make_a_list(submit, refusal):
    assert submit("echo a\nls").commands == ["echo a", "ls"]
    assert refusal("jobs =\necho a").startswith("jobs.yaml:1: expected 'jobs:'")


def test_a_command_is_not_left_in_the_background_where_it_would_be_stopped(submit):
    plan = submit("nohup ls > log 2>&1 &\necho a\\&\necho b # c &\nwait", "list")
    assert plan.commands == ["nohup ls > log 2>&1", "echo a\\&", "echo b # c &", "wait"]
    assert [notice[:19] for notice in plan.notices] == ["list:1: the final &", "list:4: each line h"]


@pytest.mark.parametrize("text", ['sh -c "\nls\n"', "cat <<EOF\nls\nEOF", "echo '{a: 1,\n b: 2}'"])
def test_a_command_that_spans_lines_is_not_cut_into_jobs(refusal, text):
    assert refusal(f"ls\n{text}", "list").startswith("list:2: a quote or here-document is not closed")


@pytest.mark.parametrize("line", ["""echo "$(echo "it's")" x""", "echo $((1<<4))", "ls # it's", "cat <<< a"])
def test_what_only_looks_unclosed(submit, line):
    assert submit(line, "list").commands == [line]
