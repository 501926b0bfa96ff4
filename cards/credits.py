"""Whose work a release rests on. No licence is claimed that has not been seen."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Credit:
    """`paper` is the DTLLM-VLT paper's Table 1 for a benchmark: videos, and dense texts in each style."""

    title: str
    citation: str
    link: str
    terms: str
    paper: tuple[str, str] | None = None


_LASOT_TERMS = (
    "Its evaluation toolkit, which holds the boxes and sentences, is Apache-2.0. No terms were found for the frames."
)
_NO_TERMS = "No licence was seen. Check its site before you redistribute."
_REPORTED_TERMS = (
    "It is reportedly under CC BY-NC-SA 4.0, which is unconfirmed. Check its site before you redistribute."
)

BENCHMARKS = {
    "otb99": Credit(
        "OTB99_Lang",
        "Li et al., *Tracking by Natural Language Specification*, CVPR 2017; "
        "on Wu et al., *Object Tracking Benchmark*, TPAMI 2015",
        "https://github.com/QUVA-Lab/lang-tracker",
        "No licence was found for the frames, boxes or sentences.",
        ("99", "596"),
    ),
    "lasot": Credit(
        "LaSOT",
        "Fan et al., *LaSOT: A High-quality Benchmark for Large-scale Single Object Tracking*, CVPR 2019",
        "https://github.com/HengLan/LaSOT_Evaluation_Toolkit",
        _LASOT_TERMS,
        ("1,400", "35.2K"),
    ),
    "tnl2k": Credit(
        "TNL2K",
        "Wang et al., *Towards More Flexible and Accurate Object Tracking with Natural Language: "
        "Algorithms and Benchmark*, CVPR 2021",
        "https://github.com/wangxiao5791509/TNL2K_evaluation_toolkit",
        "Its toolkit states no terms. The videos include game, cartoon and film footage.",
        ("2,000", "12.4K"),
    ),
    "mgit": Credit(
        "MGIT",
        "Hu et al., *A Multi-modal Global Instance Tracking Benchmark (MGIT): Better Locating Target in "
        "Complex Spatio-temporal and Causal Relationship*, NeurIPS 2023",
        "http://videocube.aitestunion.com",
        _REPORTED_TERMS,
        ("120", "16.1K"),
    ),
    "lasot_ext": Credit(
        "LaSOT extension",
        "Fan et al., *LaSOT: A High-quality Large-scale Single Object Tracking Benchmark*, IJCV 2021",
        "https://github.com/HengLan/LaSOT_Evaluation_Toolkit",
        _NO_TERMS,
    ),
    "got10k": Credit(
        "GOT-10k",
        "Huang et al., *GOT-10k: A Large High-Diversity Benchmark for Generic Object Tracking in the Wild*, TPAMI 2021",
        "https://github.com/got-10k/toolkit",
        _REPORTED_TERMS,
    ),
    "big_buck_bunny": Credit(
        "Big Buck Bunny",
        "(c) 2008 Blender Foundation. The demo's boxes and its stand-in for official text are model-labelled",
        "https://www.bigbuckbunny.org",
        "The film is CC BY 3.0.",
    ),
}

# By a part of the model's id; the first match counts.
_MODELS = {
    "sam2": "Ravi et al., *SAM 2: Segment Anything in Images and Videos*, 2024",
    "sam-vit": "Kirillov et al., *Segment Anything*, ICCV 2023",
    "sam_vit": "Kirillov et al., *Segment Anything*, ICCV 2023",
    "osprey-7b": "Yuan et al., *Osprey: Pixel Understanding with Visual Instruction Tuning*, CVPR 2024. "
    "It is tuned from Vicuna, so expect Llama 2's licence to bear on its output",
    "smolvlm": "Marafioti et al., *SmolVLM: Redefining Small and Efficient Multimodal Models*, 2025",
    "siglip2": "Tschannen et al., *SigLIP 2*, 2025",
}


def model_citation(model_id: str) -> str | None:
    return next((citation for part, citation in _MODELS.items() if part in model_id.lower()), None)
