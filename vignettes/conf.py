"""Build the manual with: sphinx-build -W vignettes vignettes/_build/html."""

import os
import sys
from pathlib import Path

import tidytree

sys.path.insert(0, str(Path(__file__).parent / "_extensions"))
os.environ["TQDM_DISABLE"] = "1"  # A slow machine would print progress bars into the pages.

project = html_title = "tidytree"
release = tidytree.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "reference"]
exclude_patterns = ["_build"]

myst_enable_extensions = ["colon_fence"]
myst_heading_anchors = 3
nb_execution_mode = "force"
nb_execution_raise_on_error = True
nb_execution_timeout = 300
nb_merge_streams = True
nb_output_stderr = "remove"  # Hides the compilation notice.

default_role = "py:obj"
add_module_names = False
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
napoleon_use_ivar = True
napoleon_use_param = False
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_show_copyright = False
html_static_path = ["_static"]
html_css_files = ["outputs.css"]
