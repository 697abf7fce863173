"""The least that a script of one's own would do in place of each command. Each imports only what it needs."""

import os
import sys
import time

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def _runner(model: str, profiled: bool = False):
    """A function from one uint8 image to the model's output, on one thread."""
    import numpy as np

    if model.endswith(".onnx"):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_profiling = 1, profiled
        session = onnxruntime.InferenceSession(model, options)
        name = session.get_inputs()[0].name
        return lambda image: session.run(None, {name: image.transpose(2, 0, 1)[None] / np.float32(255)})[0]

    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model, num_threads=1)
    interpreter.allocate_tensors()
    given, answer = interpreter.get_input_details()[0], interpreter.get_output_details()[0]
    scale, zero = given["quantization"]

    def run(image):
        interpreter.set_tensor(given["index"], (image / scale + zero if scale else image).astype(given["dtype"])[None])
        interpreter.invoke()
        return interpreter.get_tensor(answer["index"])

    return run


def loop(data: str, *models: str) -> None:
    """Score each model. Prints the seconds of the loops alone."""
    import numpy as np

    with np.load(data) as arrays:
        images, labels = arrays["x"], arrays["y"]
    runners = [_runner(model) for model in models]
    started = time.perf_counter()
    for run in runners:
        print(np.mean([run(image).argmax() == label for image, label in zip(images, labels, strict=True)]))
    print(time.perf_counter() - started)


def profile(model: str, side: str) -> None:
    import numpy as np

    run = _runner(model, profiled=True)
    for _ in range(50):
        run(np.zeros((int(side), int(side), 3), np.uint8))


def quantize(network: str, data: str) -> None:
    """Export to ONNX, and calibrate INT8, with no check of either."""
    import numpy as np
    import timm
    import torch
    from onnxruntime import quantization

    images = np.load(data)["x"][:256].transpose(0, 3, 1, 2) / np.float32(255)
    module = timm.create_model(network, pretrained=True).eval()
    torch.onnx.export(module, (torch.from_numpy(images[:1]),), "floor.onnx", input_names=["x"], external_data=False)
    feeds = ({"x": image[None]} for image in images)
    reader = type("Reader", (quantization.CalibrationDataReader,), {"get_next": lambda _: next(feeds, None)})
    quantization.quantize_static("floor.onnx", "floor-int8.onnx", reader(), per_channel=True)


def parse(folder: str) -> None:
    import json
    import pathlib

    for path in pathlib.Path(folder).rglob("*.json"):
        json.loads(path.read_bytes())


def runtimes() -> None:
    import ai_edge_litert.interpreter  # noqa: F401
    import onnxruntime  # noqa: F401


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
