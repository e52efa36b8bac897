import gzip
import json
import shutil

from harness import EXAMPLES, MANUAL, page, python


def test_the_examples_run(daemon, tmp_path, monkeypatch):
    monkeypatch.setenv("DEDUPD_DATA", str(daemon.data))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "cache"))
    shutil.copytree(EXAMPLES, tmp_path / "docs/examples")
    (tmp_path / "crawl").mkdir()
    texts = [page(1), page(1), f"{page(1)} more", page(2)]
    (tmp_path / "crawl/0.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    (tmp_path / "examples.py").write_text("\n".join(MANUAL))
    done = python("examples.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    with gzip.open(tmp_path / "filtered/00000.jsonl.gz") as lines:
        assert [json.loads(line)["text"] for line in lines] == [page(1), page(2)]
    assert daemon.client().model("base-1").snapshots == ["monday"]
