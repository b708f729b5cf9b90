"""Every call that release 1 took is still taken. Later releases may only add."""

import importlib
import inspect

import pytest

import beam_jobs
import tfreader
from beam_jobs.cli.parser import Parser
from tests.release1.summaries import flags, members, parameters, recorded

INTERFACE = recorded("interface.json")


def assert_extends(now, then):
    def positional(found):
        return [each for each in found if each[1] == "POSITIONAL_OR_KEYWORD"]

    assert positional(now)[: len(positional(then))] == positional(then)
    assert [each for each in then if each not in now] == []
    for name, kind, default in (each for each in now if each not in then):
        assert default is not None or kind.startswith("VAR"), f"{name} is new and required"


@pytest.mark.parametrize(("name", "then"), INTERFACE["exports"].items())
def test_an_export(name, then):
    package, _, name = name.partition(".")
    module = importlib.import_module(package)
    found = getattr(module, name)
    assert name in module.__all__
    if "parameters" in then:
        function = found.__init__ if inspect.isclass(found) else found
        assert_extends(parameters(function), then["parameters"])
    if "members" in then:
        assert set(then["bases"]) <= {base.__name__ for base in found.__mro__}
        for member, signature in then["members"].items():
            assert_extends(members(found)[member] or [], signature or [])


def test_what_info_returns():
    info = tfreader.info("examples")
    split = info.splits["train"]
    found = {
        "info": info,
        "split": split,
        "shard": split.shards[0],
        "figures": split.statistics["x"],
        "vocabulary": info.vocabulary("c"),
        "feature": info.schema[0],
        "type": info.schema[0].type,
        "finding": info.findings[0],
    }
    for kind, names in INTERFACE["returned"].items():
        assert [name for name in names if not hasattr(found[kind], name)] == []


def test_the_options_that_no_signature_lists(tmp_path):
    save, write, read = (dict.fromkeys(names) for names in INTERFACE["options"].values())
    assert beam_jobs.save([{"n": 1}], tmp_path / "out", **save).rows == 1
    beam_jobs.WriteShards(tmp_path, **write)
    beam_jobs.ReadTables(tmp_path, **read)
    with pytest.raises(beam_jobs.UsageError, match="no option 'other'"):
        beam_jobs.ReadTables(tmp_path, other=None)


@pytest.mark.parametrize(("command", "then"), INTERFACE["flags"].items())
def test_the_flags(command, then):
    parser = Parser()
    importlib.import_module(f"beam_jobs.cli.{command}").add_arguments(parser)
    now = flags(parser)
    for flag, was in then.items():
        assert now[flag]["takes_value"] == was["takes_value"], flag
        assert now[flag]["repeats"] >= was["repeats"], flag
        assert not now[flag]["choices"] or set(was["choices"]) <= set(now[flag]["choices"]), flag
