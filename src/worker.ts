import policy from "../headgate.config.ts";
import { createGateway } from "./index.ts";

export default createGateway(policy);
export { Bucket, Key, Organization, Registry, Replay } from "./index.ts";
