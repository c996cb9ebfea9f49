// structuredClone from core-js, which sets the global as it loads.
import "core-js/modules/web.structured-clone.js";

export default (): object => ({ structuredClone });
