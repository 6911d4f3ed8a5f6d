from .languages import language
from .task import Language
