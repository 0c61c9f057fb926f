// The parts of the page that Gradio lacks, as custom elements. templates/parts.html.jinja has their markup.
import { Camera } from "./camera.js";
import { Drop } from "./drop.js";
import { Link } from "./link.js";
import { Stage } from "./stage.js";

customElements.define("nodule-stage", Stage);
customElements.define("nodule-drop", Drop);
customElements.define("nodule-camera", Camera);
customElements.define("nodule-link", Link);

// A nodule's row leads to it.
for (const type of ["click", "keydown"]) {
  document.addEventListener(type, (event) => {
    const row = event.target.closest?.("tr[data-slice], tr[data-time-s]");
    if (!row || (type === "keydown" && event.key !== "Enter")) return;
    for (const other of row.parentElement.children) other.ariaCurrent = String(other === row);
    row.closest("[role=tabpanel]").querySelector("nodule-stage").goTo(row.dataset);
  });
}
