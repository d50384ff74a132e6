"""The README and docs/: their examples run, their links lead somewhere, and what they name exists."""

import os
import pathlib
import re
import subprocess
import unittest
from collections.abc import Callable

import tirc
from blocks import BUILD, WrongExample, try_examples
from pages import PAGES, ROOT, Page, read_page


def setUpModule() -> None:
    """The manual shows what a machine without a GPU prints."""
    os.environ.update(CUDA_VISIBLE_DEVICES="-1", HIP_VISIBLE_DEVICES="-1", TIRC_CACHE="off", TIRC_RECORDS="off")
    os.environ.update(PATH=f"{BUILD}:{os.environ['PATH']}", PYTHONDONTWRITEBYTECODE="1")


def text_of(*patterns: str) -> str:
    return "\n".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def broken_links(page: Page) -> list[str]:
    def resolves(link: str) -> bool:
        file, _, anchor = link.partition("#")
        path = page.path.parent / file if file else page.path
        return path.exists() and (not anchor or anchor in read_page(path).anchors)

    return [link for link in page.links if not resolves(link)]


class ManualTest(unittest.TestCase):
    def assert_all_exist(self, pattern: str, exists: Callable[[str], object]) -> None:
        named = {(page.path.name, name) for page in PAGES for name in re.findall(pattern, page.text, re.MULTILINE)}
        self.assertTrue(named)
        self.assertEqual([(page, name) for page, name in sorted(named) if not exists(name)], [])

    def test_examples_run(self) -> None:
        for page in PAGES:
            with self.subTest(page.path.name):
                try_examples(page)

    def test_links_resolve(self) -> None:
        self.assertEqual([(page.path.name, link) for page in PAGES for link in broken_links(page)], [])

    def test_the_readme_lists_every_page(self) -> None:
        readme, *others = PAGES
        self.assertEqual({str(page.path.relative_to(ROOT)) for page in others} - set(readme.links), set())

    def test_paths_exist(self) -> None:
        path = r"`((?:src|tests|bench|examples|scripts|include)/[a-z_\d./*-]*)`"
        self.assert_all_exist(path, lambda name: any(ROOT.glob(name)))

    def test_sources_that_are_named_without_their_folder_exist(self) -> None:
        source = r"`(?:\.\./)?((?!cuda)[a-z_/]+\.[ch])`"  # the vendor's headers are not the project's
        folders = [ROOT / name for name in ("src", "include", "examples", "tests", "bench")]
        paths = [str(path) for folder in folders for path in folder.rglob("*.[ch]")]
        self.assert_all_exist(source, lambda name: any(path.endswith(f"/{name}") for path in paths))

    def test_functions_make_targets_and_tests_exist(self) -> None:
        for pattern, files in [
            (r"\b((?:tirc|TIRC)_\w+)\b(?!\*)", ["include/tirc/*.h", "src/api/**/*.c", "tests/**/*.c", "tests/*.txt"]),
            (r"(?:^|`)make ([a-z][a-z-]+)", ["Makefile"]),
            (r"CK_RUN_CASE=(\w+)", ["tests/**/*.c"]),
        ]:
            self.assert_all_exist(pattern, set(re.findall(r"\w[\w-]*", text_of(*files))).__contains__)

    def test_every_option_of_the_command_is_described(self) -> None:
        options = set(re.findall(r"--[a-z]+", output_of("tirc", "--help")))
        self.assertEqual(options - set(re.findall(r"--[a-z]+", text_of("docs/cli.md"))), set())

    def test_the_tables_of_chips_are_the_compilers(self) -> None:
        """The second column is NVIDIA's version of PTX or AMD's lanes, and the third the shared memory."""
        rows = re.findall(r"^\| `((?:sm_|gfx)\w+)`[^|]*\| (\S+) \| (\d+) \|", text_of("docs/targets.md"), re.MULTILINE)
        expected = []
        for name, vendor, lanes, _, shared in (line.split() for line in output_of("tirc", "targets").splitlines()[1:]):
            code = tirc.compile("@T.prim_func\ndef f(A: T.Buffer((1,))):\n    A[0] = 1", target=name).emit()
            expected.append((name, lanes if vendor == "AMD" else re.findall(r"\.version (\S+)", code)[0], shared))
        self.assertEqual(rows, expected)


class MistakeTest(unittest.TestCase):
    """The checks above can fail."""

    def test_a_wrong_or_untested_example_is_found(self) -> None:
        for text, words in [
            ("```\ntirc targets\n```", "nothing tests"),
            ("```c\nint i;\n```", "nothing tests"),
            ("```sh needs=luck\ntrue\n```", "nothing tests"),
            ("Try:\n\n    tirc targets", "outside a pair of fences"),
            ("```sh\ntirc targets", "outside a pair of fences"),
            ("\n```sh\ntirc tragets | cat\ntrue\n```", "page.md:2: the exit status is 2"),
            ("```sh status=1\ntrue\n```", "is 0, not 1"),
            ("```sh needs=gpu\necho '\n```", "the exit status"),
            ("```sh\necho a b\n```\n```text output\nb ... a\n```", "not in the output"),
            ("```python\nassert 1 > 2, 'false'\n```", "false"),
            ("```python file\n# f.py\n```", "no command on the page uses f.py"),
            ("```c from=examples/matmul.c\ntirc_lunch(\n```", "not in examples/matmul.c"),
        ]:
            self.assertRaisesRegex(WrongExample, words, try_examples, Page(pathlib.Path("page.md"), text))

    def test_a_broken_link_is_found(self) -> None:
        page = Page(ROOT / "README.md", "[a](docs/cli.md#run), [b](docs/cli.md#walk), [c](docs/gui.md), [d](#nowhere)")
        self.assertEqual(broken_links(page), ["docs/cli.md#walk", "docs/gui.md", "#nowhere"])


if __name__ == "__main__":
    unittest.main()
