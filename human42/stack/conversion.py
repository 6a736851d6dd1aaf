"""Converts a model from the hub's safetensors to a quantised GGUF file for llama.cpp."""

import ctypes
import json
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any, Final

import gguf
import numpy as np
import xllamacpp
from gguf import GGMLQuantizationType as Quantisation
from gguf.utility import SafetensorsLocal
from numpy.typing import NDArray

# How each architecture's tokenizer splits text, in llama.cpp's names.
_PRE_TOKENIZER: Final = {"smollm3": "smaug-bpe", "llama": "smollm"}
# An empty thought tells SmolLM3 to answer at once.
_ANSWER_OPENING: Final = {"smollm3": "<think>\\n\\n</think>\\n", "llama": ""}
# ChatML. The hub's own template adds today's date, which would make prompts differ by the day.
_CHAT_TEMPLATE: Final = """\
{%- set opening = 'OPENING' -%}
{%- for message in messages -%}
{{- '<|im_start|>' + message.role + '\\n' + (opening if message.role == 'assistant' else '') -}}
{{- message.content + '<|im_end|>\\n' -}}
{%- endfor -%}
{{- '<|im_start|>assistant\\n' + opening if add_generation_prompt else '' -}}
"""
# Four bits cost these tensors the most accuracy, and they are a small share of the work.
_KEPT_FINER: Final = ("token_embd", "attn_v")
_HEADS_OF: Final = {"attn_q": "num_attention_heads", "attn_k": "num_key_value_heads"}
_ROWS_AT_A_TIME: Final = 1024

Config = dict[str, Any]


def convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, config["model_type"], use_temp_file=True)
    _describe_model(writer, config)
    _describe_tokenizer(writer, config, json.loads((source / "tokenizer.json").read_bytes()))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with ThreadPoolExecutor() as threads:
        for hub_name, weights in _tensors(source):
            name = names.get_name(hub_name, try_suffixes=(".weight",)) or hub_name
            if weights.ndim == 1:
                writer.add_tensor(name, _as_floats(weights))
                continue
            role = name.split(".")[-2]
            if role in _HEADS_OF:
                weights = _interleaved(weights, config[_HEADS_OF[role]])
            quantisation = _quantisation(role, columns=weights.shape[1])
            parts = np.array_split(weights, -(-len(weights) // _ROWS_AT_A_TIME))
            packed = np.vstack(list(threads.map(partial(_quantised, quantisation), parts)))
            writer.add_tensor(name, packed, raw_dtype=quantisation)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _describe_model(writer: gguf.GGUFWriter, config: Config) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def _describe_tokenizer(writer: gguf.GGUFWriter, config: Config, tokenizer: Config) -> None:
    tokens = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    kinds = dict.fromkeys(tokens, gguf.TokenType.NORMAL)
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"]
        kinds[added["id"]] = gguf.TokenType["CONTROL" if added["special"] else "USER_DEFINED"]
    numbers = range(config["vocab_size"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_PRE_TOKENIZER[config["model_type"]])
    writer.add_token_list([tokens[number] for number in numbers])
    writer.add_token_types([kinds[number] for number in numbers])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([each if isinstance(each, str) else " ".join(each) for each in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    opening = _ANSWER_OPENING[config["model_type"]]
    writer.add_chat_template(_CHAT_TEMPLATE.replace("OPENING", opening))


def _tensors(source: Path) -> Iterator[tuple[str, NDArray[np.uint16]]]:
    """Each tensor's bfloat16 bits, mapped from its file. numpy has no such type of its own."""
    for path in sorted(source.glob("*.safetensors")):
        for name, tensor in SafetensorsLocal(path).tensors.items():
            yield name, tensor.mmap_bytes().view(np.uint16).reshape(tensor.shape)


def _as_floats(bfloats: NDArray[np.uint16]) -> NDArray[np.float32]:
    return (np.asarray(bfloats, np.uint32) << 16).view(np.float32)


def _interleaved(weights: NDArray[np.uint16], heads: int) -> NDArray[np.uint16]:
    """llama.cpp rotates neighbouring pairs of a head's rows, where the hub rotates its halves."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def _quantisation(role: str, *, columns: int) -> Quantisation:
    if columns % gguf.QK_K:
        return Quantisation.Q8_0
    return Quantisation.Q6_K if role in _KEPT_FINER else Quantisation.Q4_K


def _quantised(quantisation: Quantisation, rows: NDArray[np.uint16]) -> NDArray[np.uint8]:
    floats = _as_floats(rows)
    packed = np.empty(gguf.quant_shape_to_byte_shape(floats.shape, quantisation), np.uint8)
    _ggml_quantize()(quantisation, floats.ctypes.data, packed.ctypes.data, 0, *floats.shape, None)
    return packed


@cache
def _ggml_quantize() -> Any:
    """The `gguf` package cannot write the K formats, which a CPU reads fastest. The runtime can."""
    function = ctypes.CDLL(xllamacpp.xllamacpp.__file__).ggml_quantize_chunk
    address, count = ctypes.c_void_p, ctypes.c_int64
    function.argtypes = (ctypes.c_int, address, address, count, count, count, address)
    function.restype = ctypes.c_size_t
    return function


if __name__ == "__main__":
    convert(*map(Path, sys.argv[1:]))
