import torch

from harlab.nn.exemplars import Exemplars


def windows(centres, count):
    classes = torch.arange(len(centres)).repeat(count)
    return centres[classes] + 0.1 * torch.randn(len(classes), centres.shape[1]), classes


def test_a_window_is_near_its_own_class_only_and_an_absent_view_has_no_say():
    torch.manual_seed(0)
    centres = torch.randn(4, 32)
    rows, classes = windows(centres[:3], 200)
    everywhere = torch.ones(len(rows), dtype=torch.bool)
    fitted = Exemplars.of([(rows, everywhere)] * 2, classes[:, None] == torch.arange(4))
    new, _ = windows(centres, 1)
    present = torch.ones(4, dtype=torch.bool)
    distances = Exemplars(fitted.tensors())([(new, present), (torch.randn(4, 32), ~present)])
    is_own = torch.eye(4, 3, dtype=torch.bool)
    assert distances[:, :3][is_own].max() < 0.05 < 0.5 < distances[:, :3][~is_own].min()
    assert (distances[:, 3] == 0).all(), "a class without exemplars is never unknown"


def test_steady_work_stays_far_off_where_a_restless_pause_is_let_off():
    torch.manual_seed(0)
    rows, classes = windows(torch.randn(2, 64), 200)
    everywhere = torch.ones(len(rows), dtype=torch.bool)
    exemplars = Exemplars.of([(rows, everywhere)], classes[:, None] == torch.arange(2))
    steady, restless = torch.randn(1, 64).expand(20, -1), torch.randn(20, 64)
    view = torch.stack([steady, restless, restless]), torch.ones(3, 20, dtype=torch.bool)
    view[1][2, 4:] = False  # a clip, too short to have neighbours
    taken_off = (exemplars([view]) - exemplars([view], in_runs=True))[..., 0]
    assert taken_off[0].abs().max() < 1e-4 and taken_off[2, :4].abs().max() == 0
    assert taken_off[1].min() > 0.2
