// The forms in which the server speaks. This file is only for the type check, and is not served.

/** @typedef {string | number | null} Colour */
/** @typedef {string | [text: string, foreground: Colour, background: Colour, attributes: string]} Run */

/**
 * @typedef {object} Frame What has changed on a screen.
 * @property {number} [length]
 * @property {Record<string, Run[]>} [rows]
 */

/**
 * @typedef {object} Question
 * @property {string} text
 * @property {{label: string, description: string}[]} options
 * @property {boolean} takes_several
 */

/** @typedef {{kind: 'heading' | 'command' | 'diff' | 'markdown' | 'text', text: string}} Part */

/**
 * @typedef {object} Request It has a `text` if it can be answered from here, and else a `hint`.
 * @property {string} id
 * @property {string} [text]
 * @property {string} [hint]
 * @property {boolean} [is_unopened] It gets its `text` once it is opened.
 * @property {boolean} [is_question]
 * @property {boolean} [is_plan]
 * @property {boolean} [is_cut] It is too long to be shown whole, and takes only a no.
 * @property {Part[]} [parts]
 * @property {Question[]} [questions]
 * @property {string[]} [options]
 * @property {string | null} [always]
 */

/**
 * @typedef {object} Facts Of an agent, of one that is lost, or of a proposal.
 * @property {string} name
 * @property {string} full_name
 * @property {string} state
 * @property {string} since
 * @property {string} headline
 * @property {string | null} [concern] It takes the place of a state that needs nobody.
 * @property {string} [holds]
 * @property {string | null} [usage]
 * @property {string | null} [team_tasks]
 * @property {string} [client]
 * @property {string | null} [host]
 * @property {string} [place]
 * @property {string | null} [group]
 * @property {string | null} [team_label]
 * @property {string} [role]
 * @property {number | null} [width]
 * @property {string | null} [run]
 * @property {string | null} [prompt]
 * @property {string | null} [resets_at]
 * @property {string | null} [branch]
 * @property {number | null} [context_tokens]
 * @property {string[]} [marks]
 * @property {boolean} [orphan]
 * @property {boolean} [takes_message_now]
 * @property {boolean} [relays]
 * @property {boolean} [has_reply]
 * @property {boolean} [has_scrollback]
 * @property {Remains} [remains] The page asks for it once the agent has ended.
 * @property {Request | null} [request]
 * @property {string | null} [message]
 */

/** @typedef {{folder: string, prompt: string | null, reply: string | null, screen: string[]}} Remains */
/** @typedef {{id: string, to: string, state: string, waits_for: string, text: string}} Message */

/**
 * @typedef {object} General What belongs to no agent's tile.
 * @property {Message[]} messages
 * @property {Record<string, Facts>} lost_agents
 * @property {{id: string, by: string, created: string, preview: string}[]} proposals
 * @property {string[]} problems
 * @property {string[]} quotas
 * @property {string[]} hosts
 * @property {string[]} clients
 * @property {string} folder
 * @property {string | null} why_no_typing
 */

/**
 * @typedef {object} Change One that has `now` is the whole wall.
 * @property {string} [now]
 * @property {Record<string, (Frame & {facts?: Facts}) | null>} [tiles]
 * @property {General} [general]
 */

/** @typedef {{path: string, added: number | null, removed: number | null, patch: string | null}} DiffFile */
/** @typedef {{path: string, host: string | null, target: string | null, commit: string | null, files: DiffFile[]}} Diff */

/**
 * @typedef {object} Reply
 * @property {Diff} [diff]
 * @property {Request} [request]
 * @property {Remains} [remains]
 * @property {() => boolean} [lasts] Whether the cause of its error is still there.
 * @property {string} [message]
 * @property {string} [error]
 * @property {number} [ticket]
 * @property {string} [text]
 * @property {{id: string, full_name: string, cwd: string, end: string, ended_at: string}[]} [agents]
 */

/** @typedef {{text: string} | {paste: string} | {key: string}} Keystroke */

// It makes this a module, whose names are its own.
export default undefined;
