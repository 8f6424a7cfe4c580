"""The evidential operations with the rest of PyTorch, and with wrong arguments."""

import functools

import pytest
import torch
from torch.testing import assert_close

from fastta import ops
from fastta.methods.rta import evidence as reference
from tests.ops.evidence_cases import cosines_of, every_fusion, loss_and_gradient


@every_fusion
def test_a_batch_is_its_images_one_by_one(device, fusion):
    # Enough work for several threads, which then share the middle image.
    cosines = cosines_of(3, 21, 301).to(device).requires_grad_()
    weights = torch.tensor([2.0, -1.0, 0.5], device=device)
    losses = ops.ree_loss(cosines, fusion=fusion, keep=0.5)
    losses.dot(weights).backward()
    for image in range(3):
        loss, gradient = loss_and_gradient(cosines[image], fusion=fusion, keep=0.5)
        assert loss.shape == ()
        assert_close(losses[image].cpu(), loss)
        assert_close((cosines.grad[image] / weights[image]).cpu(), gradient)


@pytest.mark.parametrize("images", [(0,), (1,), (2, 3)])
def test_there_is_a_loss_for_each_image(device, images):
    cosines = cosines_of(*images, 4, 5).to(device)
    loss, gradient = loss_and_gradient(cosines)
    assert (loss.shape, gradient.shape) == (images, cosines.shape)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_precisions_give_fp32_and_a_gradient_of_their_own_type(device, dtype):
    cosines = cosines_of(10, 13).to(device, dtype)
    loss, gradient = loss_and_gradient(cosines, keep=0.5)
    expected_loss, expected_gradient = loss_and_gradient(cosines.float(), keep=0.5)
    assert_close(loss, expected_loss)
    assert_close(gradient, expected_gradient.to(dtype))
    for operation in (ops.opinions, ops.fuse_opinions):
        assert_close(operation(cosines), operation(cosines.float()))


def test_scaling_the_loss_rescues_a_gradient_that_fp16_would_lose(device):
    cosines = cosines_of(3, 13, lead=0.3).to(device, torch.float16)
    options = {"fusion": "dst", "keep": 1, "strength": 100}
    assert not loss_and_gradient(cosines, **options)[1].any()
    assert loss_and_gradient(cosines, lambda x: 1e9 * ops.ree_loss(x, **options))[1].any()


def test_strided_and_lazily_negated_inputs(device):
    cosines = cosines_of(10, 13).to(device)
    negated = torch.complex(cosines, -cosines).conj().imag
    for given in (cosines.T.contiguous().T, cosines.repeat_interleave(2, 1)[:, ::2], negated):
        for operation in (loss_and_gradient, ops.opinions, ops.fuse_opinions):
            assert_close(operation(given), operation(cosines))


def test_autocast_and_inference_mode_change_nothing(device):
    cosines = cosines_of(10, 13).to(device)
    for operation in (loss_and_gradient, ops.opinions, ops.fuse_opinions):
        with torch.autocast(device.type, torch.bfloat16):
            result = operation(cosines)
        assert_close(result, operation(cosines), rtol=0, atol=0)
    with torch.inference_mode():
        loss = ops.ree_loss(cosines.clone())
    assert torch.equal(loss, ops.ree_loss(cosines))


def test_the_loss_has_second_derivatives(device):
    cosines = cosines_of(4, 5).to(device)
    hessian = torch.autograd.functional.hessian(ops.ree_loss, cosines)
    expected = torch.autograd.functional.hessian(reference.ree_loss, cosines.double())
    assert_close(hessian, expected.float())


def tuned_loss(cosines, keep):
    belief, uncertainty = ops.opinions(cosines)
    fused = ops.fuse_opinions(belief / uncertainty[..., None], fusion="dst")[1]
    return ops.ree_loss(cosines.flip(-1), fusion="dst", keep=keep) + fused


def test_compiles_as_one_graph(device):
    torch.compiler.reset()
    compiled = torch.compile(tuned_loss, fullgraph=True, backend="aot_eager")
    # The second call makes the shape and the option symbolic.
    for shape, keep in (((2, 10, 13), 0.3), ((3, 8, 7), 0.5)):
        cosines = cosines_of(*shape).to(device)
        assert_close(
            loss_and_gradient(cosines, compiled, keep=keep),
            loss_and_gradient(cosines, tuned_loss, keep=keep),
            rtol=1e-4,
            atol=1e-6,
        )


@pytest.mark.cuda
def test_replays_in_a_cuda_graph():
    def step(cosines):
        loss = ops.ree_loss(cosines)
        return loss.detach(), *torch.autograd.grad(loss, cosines), *ops.opinions(cosines.detach())

    given = cosines_of(64, 1000).cuda()
    expected = step(given.clone().requires_grad_())
    leaf, graph = torch.zeros_like(given, requires_grad=True), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = step(leaf)
    leaf.detach().copy_(given)
    graph.replay()
    assert_close(results, expected, rtol=0, atol=0)


GOOD = torch.zeros(4, 5)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (functools.partial(ops.ree_loss, GOOD.tolist()), TypeError, "cosines must be a torch"),
        (functools.partial(ops.opinions, GOOD.long()), TypeError, "cosines must be fp16"),
        (functools.partial(ops.ree_loss, GOOD[0]), ValueError, r"shape \(\.\.\., views, classes\)"),
        (functools.partial(ops.opinions, GOOD[0, 0]), ValueError, r"shape \(\.\.\., classes\)"),
        (functools.partial(ops.opinions, GOOD[:, :1]), ValueError, "2 to 1,000,000 classes, not 1"),
        (functools.partial(ops.fuse_opinions, GOOD[:0]), ValueError, "1 to 4,096 views, not 0"),
        (functools.partial(ops.ree_loss, torch.zeros(5000, 2)), ValueError, "views, not 5,000"),
        (
            functools.partial(ops.ree_loss, GOOD, keep=10),
            ValueError,
            "keep must be between 0 and 1",
        ),
        (functools.partial(ops.ree_loss, GOOD, fusion="ds"), ValueError, "fusion must be one of"),
        (functools.partial(ops.fuse_opinions, GOOD, fusion=None), ValueError, "fusion must be"),
        (functools.partial(ops.opinions, GOOD, evidence="exp"), ValueError, "evidence must be"),
        (functools.partial(ops.opinions, GOOD, strength=0), ValueError, "strength must be"),
        (functools.partial(ops.ree_loss, GOOD, logit_scale=-1), ValueError, "logit_scale must be"),
    ],
)
def test_a_wrong_argument_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_gradients_add_up_over_repeated_backward_passes(device):
    cosines = cosines_of(10, 13).to(device).requires_grad_()
    loss = ops.ree_loss(cosines)
    for _ in range(3):
        loss.backward(retain_graph=True)
    assert_close(cosines.grad.cpu(), 3 * loss_and_gradient(cosines)[1])
