from .background import DENIAL as DENIAL
from .background import negations as negations
from .mappings import all_meanings as all_meanings
from .ontology import Ontology as Ontology
from .public_files import PublicFiles as PublicFiles
