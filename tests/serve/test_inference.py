"""The Open Inference Protocol through Triton's own client, and the whole API against its schema."""

import base64
import io
import json
import os
import subprocess

import numpy as np
import pytest
import tritonclient.http as triton
from commands import path_of
from PIL import Image
from servers import celsius, picture, serving, variant
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from palette_audit import guard
from palette_audit.models.model import DEMO_MODEL
from palette_audit.serve.routes.tensors import MAX_VALUES


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    swapped = variant(
        tmp_path_factory.mktemp("models") / "grey.onnx", "white_hot", classes=("inflamed", "healthy")
    )
    with serving(DEMO_MODEL, swapped) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as made:
        yield made


def tensor(name, values, binary=False):
    made = triton.InferInput(name, values.shape, np_to_triton_dtype(values.dtype))
    return [made.set_data_from_numpy(values, binary_data=binary)]


def pixels(*palettes):
    return np.stack([np.asarray(Image.open(io.BytesIO(picture(p)))).transpose(2, 0, 1) for p in palettes])


def files(*contents):
    return tensor("file", np.array([base64.b64encode(content) for content in contents], dtype=object))


def outputs(*names):
    return [triton.InferRequestedOutput(name) for name in names]


def test_health_and_metadata(client, demo_model):
    assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("demo")
    assert not client.is_model_ready("absent")
    assert client.get_server_metadata()["models"] == ["auto", "demo", "grey"]
    metadata = client.get_model_metadata("demo")
    assert metadata["parameters"]["digest"] == demo_model.digest
    answer = client.infer(
        "demo", files(picture()), outputs=outputs(*(o["name"] for o in metadata["outputs"]))
    )
    for declared, given in zip(metadata["outputs"], answer.get_response()["outputs"], strict=True):
        assert declared["datatype"] == given["datatype"]
        assert all(a in (-1, b) for a, b in zip(declared["shape"], given["shape"], strict=True))
        assert len(given["data"]) == np.prod(given["shape"])


def test_the_warning_is_in_the_parameters_and_in_the_tensors(client, demo_model):
    answer = client.infer("demo", tensor("image", pixels("ironbow", "rainbow")), request_id="7")
    expected = [guard(picture(name), demo_model) for name in ("ironbow", "rainbow")]
    assert answer.get_response()["id"] == "7"
    assert answer.get_response()["parameters"] == {
        "verdict": "mismatch",
        "reasons": "palette",
        "palette": "rainbow",
        "warning": expected[1].warning,
        "palette_mismatch": True,
    }
    assert list(answer.as_numpy("verdict")) == ["ok", "mismatch"]
    assert list(answer.as_numpy("warning")) == ["", expected[1].warning]
    both = [[1 - result.probability, result.probability] for result in expected]
    np.testing.assert_allclose(answer.as_numpy("probabilities"), both, atol=1e-6)


def test_auto_keeps_one_order_of_classes(client):
    answer = client.infer("auto", files(picture("ironbow"), picture("white_hot")))
    assert list(answer.as_numpy("verdict")) == ["ok", "ok"]
    assert client.get_model_metadata("auto")["parameters"]["class_1"] == "inflamed"
    np.testing.assert_array_equal(answer.as_numpy("probabilities")[:, 1], answer.as_numpy("probability"))


def test_temperatures_take_site_options_and_may_be_nested(client, server, demo_model):
    expected = pytest.approx([guard(celsius(), demo_model).probability], abs=0.01)
    answer = client.infer(
        "demo", tensor("temperatures", celsius()[None] * 1.8 + 32), parameters={"units": "F"}
    )
    assert answer.as_numpy("probability") == expected
    nested = {
        "name": "temperatures",
        "datatype": "FP32",
        "shape": [1, 120, 160],
        "data": [celsius().tolist()],
    }
    sent = {"inputs": [nested], "outputs": [{"name": "probability"}]}
    assert server.client.post("/v2/models/demo/infer", json=sent).json()["outputs"][0]["data"] == expected


def test_a_withheld_prediction_is_an_error_and_never_a_number(client):
    batch = files(picture(), b"no image")
    with pytest.raises(InferenceServerException, match=r"422.*file\[1\] is unreadable"):
        client.infer("demo", batch)
    answer = client.infer("demo", batch, outputs=outputs("result"))
    assert [json.loads(text)["probability"] is None for text in answer.as_numpy("result")] == [False, True]
    assert answer.get_response()["parameters"]["verdict"] == "unreadable"


def test_binary_tensors_give_what_json_ones_do(client):
    temperatures = celsius()[None].astype(np.float32)
    for name, values in (("image", pixels("ironbow", "rainbow")), ("temperatures", temperatures)):
        given = triton.InferInput(name, values.shape, np_to_triton_dtype(values.dtype))
        binary = client.infer("demo", [given.set_data_from_numpy(values)])
        plain = client.infer("demo", tensor(name, values))
        assert all("data" not in output for output in binary.get_response()["outputs"])
        np.testing.assert_allclose(
            binary.as_numpy("probabilities"), plain.as_numpy("probabilities"), atol=1e-6
        )
        assert [text.decode() for text in binary.as_numpy("warning")] == list(plain.as_numpy("warning"))


def test_binary_files_need_no_base64_and_each_output_chooses_its_form(client):
    contents = np.array([picture("rainbow"), base64.b64encode(picture()), b""], dtype=object)
    wanted = [triton.InferRequestedOutput("palette", binary_data=False), *outputs("verdict")]
    answer = client.infer("demo", tensor("file", contents, binary=True), outputs=wanted)
    assert list(answer.as_numpy("palette")) == ["rainbow", "ironbow", ""]
    assert list(answer.as_numpy("verdict")) == [b"mismatch", b"ok", b"unreadable"]


@pytest.mark.parametrize(
    ("sent", "size", "tail", "words"),
    [
        (
            {"name": "temperatures", "datatype": "FP32", "shape": [1, 8, 8]},
            256,
            bytes(255),
            "all that follows",
        ),
        ({"name": "temperatures", "datatype": "FP32", "shape": [1, 8, 8]}, 255, bytes(255), "does not fit"),
        ({"name": "file", "datatype": "BYTES", "shape": [2]}, 5, b"\1\0\0\0x", "not 2 files"),
        ({"name": "file", "datatype": "BYTES", "shape": [1]}, 5, b"\2\0\0\0x", "not 1 files"),
    ],
)
def test_binary_data_of_another_length_is_refused(server, sent, size, tail, words):
    start = json.dumps({"inputs": [sent | {"parameters": {"binary_data_size": size}}]}).encode()
    length = {"Inference-Header-Content-Length": str(len(start))}
    answer = server.client.post("/v2/models/demo/infer", content=start + tail, headers=length)
    assert (answer.status_code, words in answer.json()["error"]) == (400, True)


def test_each_model_has_one_version(client):
    metadata = client.get_model_metadata("demo", "1")
    assert (metadata["versions"], metadata["platform"]) == (["1"], "onnx_onnxv1")
    assert client.is_model_ready("demo", "1") and not client.is_model_ready("demo", "2")
    assert client.infer("demo", files(picture()), "1").get_response()["model_version"] == "1"
    with pytest.raises(InferenceServerException, match="no version '2'"):
        client.infer("demo", files(picture()), "2")


def test_an_option_is_used_or_refused_and_never_passed_over(client, server):
    fahrenheit = tensor("temperatures", celsius()[None] * 1.8 + 32)
    answer = client.infer("demo", fahrenheit, query_params={"units": "F"}, parameters={"site": "east"})
    assert list(answer.as_numpy("verdict")) == ["ok"]
    assert server.metric("palette_audit_images_total", site="east") == 1
    for where in ("parameters", "query_params"):
        with pytest.raises(InferenceServerException, match=r"400.*unit: Extra"):
            client.infer("demo", fahrenheit, **{where: {"unit": "F"}})


_KSERVE = """
import asyncio, json, sys
import numpy as np
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig

async def main(url, pixels):
    image = InferInput("image", list(pixels.shape), "UINT8")
    image.set_data_from_numpy(pixels)
    async with InferenceRESTClient(RESTConfig(protocol="v2")) as client:
        assert await client.is_server_live(url) and await client.is_server_ready(url)
        assert await client.is_model_ready(url, "demo")
        for given in (image, InferInput("image", list(pixels.shape), "UINT8", data=pixels)):
            answer = await client.infer(url, InferRequest("demo", [given]), "demo")
            print(json.dumps(answer.get_output_by_name("probability").as_numpy().tolist()))

asyncio.run(main(sys.argv[1], np.load(sys.argv[2])))
"""


@pytest.mark.skipif("KSERVE_PYTHON" not in os.environ, reason="KSERVE_PYTHON is not set")
def test_the_kserve_client_works(server, demo_model, tmp_path):
    """kserve pins older protobuf and psutil than the dev extra gets, so it runs in a Python of its own."""
    np.save(file := tmp_path / "pixels.npy", pixels("ironbow", "rainbow"))
    done = subprocess.run(
        [os.environ["KSERVE_PYTHON"], "-I", "-c", _KSERVE, server.url, file],
        capture_output=True,
        text=True,
        env=os.environ | {"no_proxy": "127.0.0.1"},
    )
    assert done.returncode == 0, done.stderr
    expected = [guard(picture(name), demo_model).probability for name in ("ironbow", "rainbow")]
    np.testing.assert_allclose(list(map(json.loads, done.stdout.splitlines())), [expected] * 2, atol=1e-6)


def test_a_sequence_is_sent_elsewhere(client):
    np.save(file := io.BytesIO(), [celsius(), celsius()])
    with pytest.raises(InferenceServerException, match="/predict"):
        client.infer("demo", files(file.getvalue()))


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"name": "input"}, 400, "'image'"),
        ({"datatype": "FP32"}, 400, "must be UINT8"),
        ({"shape": [1, 8, 8, 3]}, 400, "[-1, 3, -1, -1]"),
        ({"data": [0] * 5}, 400, "5 values"),
        ({"data": [0.5] * 192}, 400, "whole numbers"),
        ({"data": [256] * 192}, 400, "whole numbers"),
        ({"data": [None] * 192}, 400, "whole numbers"),
        ({"data": [[0], [0, 0]]}, 400, "one length"),
        ({"data": [10**400]}, 400, "numbers"),
        ({"data": np.zeros((1, 8, 8, 3)).tolist()}, 400, "nested"),
        ({"name": "file", "datatype": "BYTES", "shape": [1], "data": ["/etc/x.png"]}, 400, "base64"),
        ({"name": "file", "datatype": "BYTES", "shape": [1], "data": [1]}, 400, "base64"),
        ({"parameters": {"units": "F"}}, 400, "units"),
        ({"data": None}, 400, "either data"),
        ({"shape": [101, 3, 8, 8]}, 413, "100 images"),
    ],
)
def test_a_bad_tensor_gets_one_line(server, change, status, words):
    sound = {"name": "image", "datatype": "UINT8", "shape": [1, 3, 8, 8], "data": [0] * 192}
    answer = server.client.post("/v2/models/demo/infer", json={"inputs": [sound | change]})
    assert answer.status_code == status
    assert words in answer.json()["error"]


def test_too_many_values_are_refused_unparsed(server):
    assert server.client.post("/v2/models/demo/infer", content=b"[" + b"0," * MAX_VALUES).status_code == 413


def test_schemathesis_finds_no_5xx_and_nothing_outside_the_schema(server, tmp_path):
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.name" = "demo"\n"path.version" = "1"\n')
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,"
    checks += "response_headers_conformance,response_schema_conformance"
    options = ["--checks", checks, "--max-examples", "25", "--seed", "1", "--phases", "coverage,fuzzing"]
    done = subprocess.run(
        [
            path_of("schemathesis"),
            "run",
            f"{server.url}/openapi.json",
            *options,
            "--suppress-health-check",
            "all",
        ],
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stdout
    assert server.metric("palette_audit_requests_total", route="/audit", status="422")


def test_real_answers_keep_to_the_schema(server):
    """Generated files are all unreadable, so the fuzzer never sees a prediction."""
    from jsonschema import Draft202012Validator

    document = server.client.get("/openapi.json").json()
    np.save(sequence := io.BytesIO(), [celsius(), celsius()])
    sent = {"inputs": [files(picture("rainbow"))[0]._get_tensor()]}
    answers = [("/v2/models/{name}/infer", server.client.post("/v2/models/auto/infer", json=sent))]
    for route in ("/predict", "/audit", "/subject"):
        answers += [(route, server.post(picture("rainbow"), route))]
        answers += [(route, server.post(sequence.getvalue(), route, attention=True, pictures=True))]
    for route, answer in answers:
        schema = document["paths"][route]["post"]["responses"]["200"]["content"]["application/json"]["schema"]
        Draft202012Validator(schema | {"components": document["components"]}).validate(answer.json())
