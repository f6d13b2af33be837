from .api import classify as classify
from .core.contour import segment as segment
from .core.errors import InputError as InputError
from .core.object_scores import score_classes as score_classes
from .core.object_scores import score_objects as score_objects
from .core.overlap import overlap as overlap
from .core.slide import Slide as Slide
from .core.texture import block_texture as block_texture
from .core.texture import volume_texture as volume_texture
from .io.annotations import read_annotations as read_annotations
from .io.models import load_model as load_model
from .io.slides import list_scenes as list_scenes
from .io.slides import open_slide as open_slide

__version__: str
