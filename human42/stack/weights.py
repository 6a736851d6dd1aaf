"""The embedded models' files on the model hub, pinned by revision and digest."""

from dataclasses import dataclass
from pathlib import Path
from typing import Final

from human42.stack.download import RemoteFile, download
from human42.stack.progress import Progress
from substrate.settings.models import EmbeddedModelName


@dataclass(frozen=True)
class Weights:
    """One model's files, at one revision of its repository."""

    repository: str
    revision: str
    files: tuple[RemoteFile, ...]

    @property
    def size_bytes(self) -> int:
        return sum(file.size_bytes for file in self.files)

    async def fetch(self, hub_url: str, folder: Path, progress: Progress) -> None:
        folder.mkdir(exist_ok=True)
        if all((folder / file.name).exists() for file in self.files):
            return
        base_url = f"{hub_url}/{self.repository}/resolve/{self.revision}"
        with progress.downloading(self.repository, self.size_bytes) as arrived:
            earlier_bytes = 0

            def arrived_of_file(done_bytes: int) -> None:
                arrived(earlier_bytes + done_bytes)

            for file in self.files:
                await download(base_url, file, folder, arrived_of_file)
                earlier_bytes += file.size_bytes


_SMOLLM2_TOKENIZER: Final = RemoteFile(
    "tokenizer.json",
    2_104_556,
    "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
)

CHAT_WEIGHTS: Final[dict[EmbeddedModelName, Weights]] = {
    "smollm3-3b": Weights(
        "HuggingFaceTB/SmolLM3-3B",
        "fcdab600285a1a9288ed2b08a38e2499bb9cca79",
        (
            RemoteFile(
                "model-00001-of-00002.safetensors",
                4_966_315_264,
                "e5eed4113a925264c33e3cdf76cd9f547c06a207ef2270914a7274a2bf685ffd",
            ),
            RemoteFile(
                "model-00002-of-00002.safetensors",
                1_183_919_744,
                "6c3ad90646457295723e4da5ee8afac47006e20407b122df5174693dd8d68a43",
            ),
            RemoteFile(
                "config.json",
                1_915,
                "c72b1031274ff4626e434d0019e88e95a767460135db9ee492eb80652b786af1",
            ),
            RemoteFile(
                "tokenizer.json",
                17_208_819,
                "7b6a500b662a34eb3f0374db856ba4ad7de4c81040571d78dc0d357238930005",
            ),
        ),
    ),
    "smollm2-1.7b": Weights(
        "HuggingFaceTB/SmolLM2-1.7B-Instruct",
        "31b70e2e869a7173562077fd711b654946d38674",
        (
            _SMOLLM2_TOKENIZER,
            RemoteFile(
                "config.json",
                908,
                "994f50b16abb4ae00880baefe03c10260b5bd608d2bf586f7056ca05a534feea",
            ),
            RemoteFile(
                "model.safetensors",
                3_422_777_952,
                "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8",
            ),
        ),
    ),
    "smollm2-135m": Weights(
        "HuggingFaceTB/SmolLM2-135M-Instruct",  # pragma: allowlist secret
        "12fd25f77366fa6b3b4b768ec3050bf629380bac",
        (
            _SMOLLM2_TOKENIZER,
            RemoteFile(
                "config.json",
                861,
                "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a",
            ),
            RemoteFile(
                "model.safetensors",
                269_060_552,
                "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
            ),
        ),
    ),
}

ENCODER_WEIGHTS: Final = Weights(
    "Xenova/all-MiniLM-L6-v2",
    "751bff37182d3f1213fa05d7196b954e230abad9",
    (
        RemoteFile(
            "tokenizer.json",
            711_661,
            "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
        ),
        RemoteFile(
            "onnx/model.onnx",
            90_387_606,
            "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
        ),
    ),
)
