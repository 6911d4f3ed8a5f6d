"""Small random models of several families, saved as Hugging Face saves them."""

import tokenizers
import torch
import transformers
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors, trainers

TEXT = [
    "Meaning: LEFT RIGHT UP DOWN\nWords: left right up down 1 2 3\n",
    "the dog runs . the dogs run , a running cat is here and cats are",
    "Say the last meaning in the language of the examples. Reply with the words alone. Give, as",
    "собака бежит",
]
SPECIAL = {"unk_token": "<unk>", "pad_token": "<pad>", "eos_token": "</s>", "mask_token": "<mask>"}
SIZES = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 8,
}
FAMILIES = {
    # The configuration, the kind of pieces, and the special tokens around a text.
    "gpt2": (transformers.GPT2Config, "bytes", "$A"),
    "llama": (transformers.LlamaConfig, "metaspace", "<s> $A"),
    "qwen2": (transformers.Qwen2Config, "bytes", None),
    "bert": (transformers.BertConfig, "wordpiece", "<s> $A </s>"),
    "xlm-roberta": (transformers.XLMRobertaConfig, "metaspace", "<s> $A </s>"),
    "t5": (transformers.T5Config, "metaspace", "$A </s>"),
}
RECURRENT = {
    "mamba": (transformers.MambaConfig, {"state_size": 4}),
    "rwkv": (transformers.RwkvConfig, {"num_hidden_layers": 2}),
    "lfm2": (transformers.Lfm2Config, {"num_hidden_layers": 2, "full_attn_idxs": [1]}),
    "qwen3.5": (
        transformers.Qwen3_5TextConfig,
        {"num_hidden_layers": 2, "layer_types": ["linear_attention", "full_attention"]},
    ),
}
"""Their states are not keys and values alone."""


def new_tokenizer(kind, template):
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    if kind == "wordpiece":
        made = tokenizers.Tokenizer(models.WordPiece(unk_token="<unk>"))
        made.pre_tokenizer, made.decoder = pre_tokenizers.BertPreTokenizer(), decoders.WordPiece()
        trainer = trainers.WordPieceTrainer(vocab_size=130, special_tokens=special)
    elif kind == "bytes":
        made = tokenizers.Tokenizer(models.BPE())
        made.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        made.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(
            vocab_size=290, special_tokens=special, initial_alphabet=alphabet
        )
    else:  # As in Llama's, the first word gets a space too, and decoding takes that away.
        made = tokenizers.Tokenizer(models.BPE(unk_token="<unk>"))
        made.normalizer = normalizers.NFC()
        made.pre_tokenizer, made.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
        trainer = trainers.BpeTrainer(vocab_size=110, special_tokens=special)
    made.train_from_iterator(TEXT, trainer)
    made.post_processor = processors.TemplateProcessing(
        template or "$A", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    bos = {"bos_token": "<s>"} if template else {}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=made, **SPECIAL, **bos)


def save(family, folder):
    """It is stored in bfloat16, as many models are."""
    kind_of_config, own = RECURRENT.get(family, (None, {}))
    kind_of_config, pieces, template = FAMILIES.get(family, (kind_of_config, "bytes", "$A"))
    tokenizer = new_tokenizer(pieces, template)
    sizes = SIZES | {"vocab_size": len(tokenizer), "pad_token_id": 1, "eos_token_id": 2}
    loader = transformers.AutoModelForCausalLM
    if family == "t5":
        sizes = {"d_model": 16, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
        sizes |= {"vocab_size": len(tokenizer), "decoder_start_token_id": 1, "pad_token_id": 1}
        loader = transformers.AutoModelForSeq2SeqLM
    elif "bert" in family:
        loader = transformers.AutoModelForMaskedLM
    else:
        sizes |= {"bos_token_id": 0, "num_key_value_heads": 2} | own
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = loader.from_config(kind_of_config(**sizes))
        for weight in model.parameters():
            torch.nn.init.normal_(weight, std=0.5)
    model.to(torch.bfloat16).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
