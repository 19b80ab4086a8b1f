export {Client} from './client.js';
export type {Api, ClientOptions, RequestOptions} from './client.js';
export {MoltError} from './error.js';
export {Session} from './session.js';
export type {SessionOptions, State} from './session.js';
